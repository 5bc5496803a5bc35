"""The report on many fits: a line for each curve."""

from __future__ import annotations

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
from symfit.report.words.layout import (
    Rows,
    Table,
    aligned,
    indented,
    joined,
    the_rest,
    titled,
    wrapped,
)
from symfit.report.words.numbers import general, near_one, with_error
from symfit.wording import plural


def group_table(fits: FittedMany, most: int | None, derived: Mapping[str, Derived]) -> Rows:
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
        values = [with_error(value[i], error[i]) for value, error in names.values()]
        quality = spell(figures[i]) if fits.status[i] == "converged" else str(fits.status[i])
        rows.append([*fits.group_cells(i), str(fits.n[i]), *values, quality])
    return rows


def shared_table(fits: FittedMany) -> Rows:
    fitted = int((fits.status != "failed").argmax())
    return [
        [name, with_error(fits.params[name][fitted], fits.stderr[name][fitted])]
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
    size = f"{counted(int(fits.n.sum()), fits.equation)} in {plural(len(fits), 'group')}"
    endings = ", ".join(f"{count:,} {name}" for name, count in zip(names, counts))
    shared = ["Shared by all groups", *indented(aligned(shared_table(fits), "<"))]
    table = aligned(group_table(fits, most, derived), "<" * len(fits.group_headers) + ">")
    writer = spelled(either(python="write()", command="--output"))
    table += the_rest(len(fits), most, f"; {writer} writes them all")
    total = float(np.nansum(fits.deviance)) if fits.noise.name else fits.total_sse
    footer = [f"{fits.noise.measure}  {general(total, 10)}"]
    footer += wrapped(f"Each ± is one standard error. {text.assumption(first, fits.title(place))}")
    head = text.heading(first, size, endings, notes)
    by_response = aligned(responses.of_groups(fits), "<<>")
    return joined([head, shared if fits.shared else [], table, by_response, footer])


def _tables(fit: Fitted, findings: Findings) -> list[Table]:
    tables = text.answer_tables(fit, findings) + text.cell_tables(fit, findings)
    if findings.profile:
        tables.insert(0, Table("Profile intervals", "<", text.parameter_table(fit, findings)))
    return tables


def answers(fits: FittedMany, asked: Iterable[tuple[Fitted, Findings]]) -> str:
    """Each group's profile intervals, predictions and inverse predictions, in one table each."""
    merged = []
    for alike in zip(*(_tables(*pair) for pair in asked)):
        titles, _, tables = zip(*alike)
        rows = [[*map(shown, fits.group_headers), *tables[0][0]]]
        rows += [[*fits.group_cells(i), *row] for i, own in enumerate(tables) for row in own[1:]]
        merged.append(Table(titles[0], "<", rows))
    sections = titled(merged)
    if fits.noise.has_bare_weights and any(t.title.lower().endswith("predictions") for t in merged):
        sections[-1] += wrapped(text.bands_note(fits.noise), "  ")
    return joined(sections)
