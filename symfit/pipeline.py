"""From a formula and a table to a result."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from symfit.data.binding import Selector
from symfit.data.rows.cluster import ClusterGroups, ClusterRows, ClusterSource, is_on_cluster
from symfit.data.rows.groups import array_groups, table_groups
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import MemoryRows, Rows, StreamedRows
from symfit.data.table import Floats, ReadOptions
from symfit.errors import FitWarning, SymfitError
from symfit.fits import Fits
from symfit.inputs import Inputs, bound_table, curve_arrays, parameter_names, read_options
from symfit.model import Model
from symfit.result import Result
from symfit.solve.descent import descend
from symfit.solve.passes import Trace, UncleanData
from symfit.solve.problem import Problem, make_problem, number, position, start_values, whole_number
from symfit.solve.single import fit_rows

Values = Mapping[str, Any] | None


def fit(
    model: str | Model,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    columns: Mapping[str, Selector] | None = None,
    start: Values = None,
    fix: Values = None,
    bounds: Values = None,
    sigma: Any = None,
    weights: Any = None,
    robust: str | None = None,
    robust_scale: float | None = None,
    method: str = "lm",
    learning_rate: float | None = None,
    steps: int | None = None,
    trace: Trace | None = None,
    threads: int | None = None,
    **file_options: Any,
) -> Result:
    """Fit a formula to a path, a mapping of arrays, a data frame, or the arrays `x` and `y`.

    `sigma` (true standard deviations) and `weights` (relative) are a column or an array.
    `trace(step, params, loss)` is called as the fit goes. Files also take `sep`, `decimal`,
    `skip`, `encoding`, `sheet` and `dates`.
    """
    if method not in ("lm", "gd"):
        raise SymfitError(f"--method must be lm or gd, not {method!r}.")
    if learning_rate is not None and method != "gd":
        raise SymfitError("--learning-rate is for gradient descent. Add --method gd.")
    steps = None if steps is None else whole_number(steps, "--steps")
    inputs, options = Inputs(data, x, y, columns, sigma, weights), read_options(file_options)

    cluster, reading = _open(model, inputs, parameter_names(start, fix, bounds), options)
    equation = reading.binding.equation
    problem = make_problem(equation, inputs.weighting, fix, bounds, robust, robust_scale, threads)
    values = start_values(problem, start)
    is_trusted = method == "lm" and not reading.table.paths and not cluster
    rows = _rows(reading, cluster, is_trusted)
    if method == "gd":
        rate = None if learning_rate is None else number(learning_rate, "--learning-rate")
        solution = descend(problem, rows, values, rate, steps, trace)
    else:
        try:
            solution = fit_rows(problem, rows, values, steps, trace)
        except (UncleanData, SymfitError) as failure:
            if not is_trusted:
                raise
            rows = MemoryRows(reading)  # a gap or a bad weight may be the real cause
            if isinstance(failure, SymfitError) and not rows.dropped:
                raise
            solution = fit_rows(problem, rows, values, steps, trace)
    result = Result(problem, rows, solution)
    _warn(result.warnings)
    return result


def fit_many(
    model: str | Model,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    by: Selector | None = None,
    shared: Sequence[str] | str = (),
    columns: Mapping[str, Selector] | None = None,
    start: Values = None,
    fix: Values = None,
    bounds: Values = None,
    sigma: Any = None,
    weights: Any = None,
    robust: str | None = None,
    robust_scale: float | None = None,
    steps: int | None = None,
    threads: int | None = None,
    **file_options: Any,
) -> Fits:
    """Fit each row of the array `y`, or each group of a table; otherwise as `fit`.

    `shared` names parameters that all curves have in common. A start value is one number, or
    one for each curve.
    """
    steps = None if steps is None else whole_number(steps, "--steps")
    shared = (
        [name.strip() for name in shared.split(",")]
        if isinstance(shared, str)
        else list(shared or ())
    )
    inputs, options = Inputs(data, x, y, columns, sigma, weights, by), read_options(file_options)
    named = parameter_names(start, fix, bounds, dict.fromkeys(shared))
    if data is None:
        reading, arrays = curve_arrays(model, inputs, named)
        groups = array_groups(reading, arrays)
    elif by is None:
        raise SymfitError("Name the column that tells the curves apart, with --by.")
    else:
        cluster, reading = _open(model, inputs, named, options)
        groups = ClusterGroups(cluster, reading) if cluster else table_groups(reading)
    equation, constraints = reading.binding.equation, (fix, bounds, robust, robust_scale, threads)
    problem = make_problem(equation, inputs.weighting, *constraints, centred=not shared)
    is_shared = np.zeros(len(equation.parameters), dtype=bool)
    is_shared[[position(equation, name, "--shared") for name in shared]] = True
    fits = Fits(problem, groups, _starts(problem, start), is_shared & ~problem.fixed, steps)
    _warn(fits.warnings)
    return fits


def _open(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...], options: ReadOptions
) -> tuple[ClusterSource | None, Reading]:
    data = inputs.data
    if not is_on_cluster(data):
        return None, bound_table(model, inputs, parameters, options)
    cluster = data if isinstance(data, ClusterSource) else ClusterSource(data, options)
    reading = bound_table(model, inputs._replace(data=cluster.table), parameters, options)
    if reading.table is not cluster.table or min(reading.columns) < 0:
        raise SymfitError("With Dask, x and the weights must be columns of the table.")
    return cluster, reading


def _rows(reading: Reading, cluster: ClusterSource | None, is_trusted: bool) -> Rows:
    if cluster:
        return ClusterRows(cluster, reading)
    return StreamedRows(reading) if reading.table.large else MemoryRows(reading, is_trusted)


def _starts(problem: Problem, start: Values) -> Floats:
    each = {name: value for name, value in (start or {}).items() if np.ndim(value)}
    values = start_values(problem, {n: v for n, v in (start or {}).items() if n not in each})
    for name, given in each.items():
        j = position(problem.equation, name, "--start")
        try:
            column = np.asarray(given, dtype=np.float64).reshape(len(given))
            values = np.array(np.broadcast_to(values, (len(column), len(problem.fixed))))
        except (TypeError, ValueError):
            raise SymfitError(f"The start of {name} must be one number for each curve.") from None
        values[:, j] = problem.start[j] if problem.fixed[j] else column
    return values


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=3)
