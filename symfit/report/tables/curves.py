"""The table of a batch, with a row for each curve."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symfit.files import output_path
from symfit.inference.batch.fitted_many import FittedMany
from symfit.inference.derived.values import Derived
from symfit.inference.fitted import Interval
from symfit.report.tables.csv_text import csv_text
from symfit.report.targets import Target, suffix_of

# Python spells so many cells in the time that Arrow takes to load.
_FEW_CELLS = 80_000


def _finite(values: Any) -> Any:
    return np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values


def curve_columns(
    fits: FittedMany, derived: Mapping[str, Derived], profile: Mapping[str, Interval]
) -> dict[str, Any]:
    """One row a curve. A parameter keeps its name; a column that wants the same gets a suffix."""
    found = {name: (fits.params[name], fits.stderr[name]) for name in fits.params}
    found |= {name: (each.value, each.stderr) for name, each in derived.items()}
    estimates = [values for pair in found.values() for values in pair]
    count, by = len(found), fits.group_headers
    figures = {"sse": fits.sse, "r2": fits.r2, "n": fits.n, "status": fits.status}
    figures |= {"deviance": fits.deviance} if fits.noise.name else {}
    if fits.equation.selector:
        for response, own in zip(fits.equation.responses, fits.responses.values()):
            prefix = "_".join(response.left.names)
            figures |= {f"{prefix}_{name}": values for name, values in own._asdict().items()}
    estimates, figures = list(map(_finite, estimates)), {n: _finite(v) for n, v in figures.items()}
    for name, ends in profile.items():  # where an infinity is an open end
        figures |= {f"{name}_profile_{side}": end for side, end in ends._asdict().items()}
    names = iter(distinct_names([*found, *by, *figures, *(f"{n}_stderr" for n in found)])[count:])
    by, others = ([next(names) for _ in wanted] for wanted in (by, figures))
    labels = zip(*fits.groups) if by[1:] else [fits.groups]
    headers = [*by, *itertools.chain(*zip(found, names)), *others]
    return dict(zip(headers, [*labels, *estimates, *figures.values()]))


def write_curves(fits: FittedMany, columns: Mapping[str, Any], path: Target) -> None:
    inputs = fits.labels.paths
    is_small_csv = suffix_of(path, "output") == ".csv" and len(fits) * len(columns) <= _FEW_CELLS
    if is_small_csv and set(map(type, fits.groups)) == {str}:
        with output_path(path, inputs) as draft:
            draft.write_bytes(csv_text(columns).encode(errors="replace"))
    else:
        from symfit.report.tables.export import curve_table, write_table

        write_table(path, inputs, curve_table(columns))


def distinct_names(names: Sequence[str]) -> list[str]:
    """The first to use a name keeps it; the others get _2, _3 and so on."""
    wanted, given = set(names), dict[str, None]()
    counters = {name: itertools.count(2) for name in wanted}
    for name in names:
        others = (f"{name}_{count}" for count in counters[name])
        if name in given:
            name = next(other for other in others if other not in wanted and other not in given)
        given[name] = None
    return list(given)
