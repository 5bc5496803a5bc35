"""The report on many fits: a line for each curve."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from symfit.data.selection.headers import shown
from symfit.errors import either, spelled
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.derived.values import Derived
from symfit.inference.fitted import Fitted, counted, dropped_note
from symfit.report.findings import Findings
from symfit.report.words import responses, text
from symfit.report.words.numbers import aligned, general, near_one, rounded

# A value and its error are written with one power of ten, up to an error of this many times it.
_SHARED_POWER = 1000


def _with_error(value: float, error: float) -> str:
    if math.isnan(error):
        return "" if math.isnan(value) else general(value)
    written = rounded(value, error)
    if 0 < error < _SHARED_POWER * abs(value) and (exponent := written.partition("e")[2]):
        unit = 10.0 ** int(exponent)
        value, error = value / unit, error / unit
        return f"({rounded(value, error)} ± {rounded(error, error)})e{exponent}"
    return f"{written} ± {rounded(error, error)}"


def group_table(
    fits: FittedMany, most: int | None, derived: Mapping[str, Derived]
) -> list[list[str]]:
    names = {n: (fits.params[n], fits.stderr[n]) for n in fits.params if n not in fits.shared}
    names |= {name: (each.value, each.stderr) for name, each in derived.items()}
    count = "n" if fits.equation.selector else "rows"
    title, figures, spell = "R²", fits.r2, near_one
    if fits.noise.name:
        title, figures, spell = "Deviance", fits.deviance, partial(general, digits=4)
    if fits.equation.is_implicit:
        title, figures, spell = "Σ distance²", fits.sse, partial(general, digits=4)
    rows = [[*map(shown, fits.group_headers), count, *names, title]]
    for i in range(min(len(fits), most or len(fits))):
        values = [_with_error(value[i], error[i]) for value, error in names.values()]
        quality = spell(figures[i]) if fits.status[i] == "converged" else str(fits.status[i])
        rows.append([*fits.group_cells(i), str(fits.n[i]), *values, quality])
    return rows


def shared_table(fits: FittedMany) -> list[list[str]]:
    fitted = int((fits.status != "failed").argmax())
    return [
        [name, _with_error(fits.params[name][fitted], fits.stderr[name][fitted])]
        for name in fits.shared
    ]


def report(
    fits: FittedMany,
    first: Fitted,
    place: int,
    most: int | None,
    derived: Mapping[str, Derived],
    doubts: list[str],
) -> str:
    """`first` is one of the fits, the one at `place`, for what they all have in common."""
    names, counts = np.unique(fits.status, return_counts=True)
    notes = first.common_notes + dropped_note(fits.total_dropped, fits.problem) + doubts
    groups = f"{len(fits):,} group{'s' * (len(fits) != 1)}"
    size = f"{counted(int(fits.n.sum()), fits.equation)} in {groups}"
    head = [
        *text.wrapped(str(fits.equation), "Model   "),
        *text.wrapped(f"{text.binding(first)} ({size})", "Data    "),
        *text.wrapped(
            ", ".join(f"{count:,} {name}" for name, count in zip(names, counts)), "Status  "
        ),
        *(line for note in notes for line in text.wrapped(shown(note), "Note    ")),
    ]
    shared = ["Shared by all groups", *(f"  {line}" for line in aligned(shared_table(fits), "<"))]
    table = aligned(group_table(fits, most, derived), "<" * len(fits.group_headers) + ">")
    if most and len(fits) > most:
        writer = spelled(either(python="write()", command="--output"))
        table.append(f"… and {len(fits) - most:,} more; {writer} writes them all.")
    measure = "distance" if fits.noise.distance else "error"
    total = [f"Summed squared {measure}  {general(fits.total_sse, 10)}"]
    if fits.noise.name:
        total = [f"Deviance  {general(float(np.nansum(fits.deviance)), 10)}"]
    assumption = text.assumption(first, fits.title(place))
    footer = total + text.wrapped(f"Each ± is one standard error. {assumption}")
    by_response = aligned(responses.of_groups(fits), "<<>")
    return text.joined([head, shared if fits.shared else [], table, by_response, footer])


def _tables(fit: Fitted, findings: Findings) -> list[tuple[str, str, list[list[str]]]]:
    tables = text.answer_tables(fit, findings) + text.cell_tables(fit, findings)
    if findings.profile:
        tables.insert(0, ("Profile intervals", "<", text.parameter_table(fit, findings)))
    return tables


def answers(fits: FittedMany, asked: Iterable[tuple[Fitted, Findings]]) -> str:
    """Each group's profile intervals, predictions and inverse predictions, in one table each."""
    merged = []
    for alike in zip(*(_tables(*pair) for pair in asked)):
        titles, _, tables = zip(*alike)
        rows = [[*map(shown, fits.group_headers), *tables[0][0]]]
        rows += [[*fits.group_cells(i), *row] for i, own in enumerate(tables) for row in own[1:]]
        merged.append((titles[0], "<", rows))
    return text.joined(text.titled(merged))
