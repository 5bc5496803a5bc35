"""From a formula and a table to a result."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from symfit.api.inputs import (
    Inputs,
    bound_table,
    formula_of,
    parameter_names,
    read_options,
    shared_names,
)
from symfit.api.model import Model
from symfit.api.plain_arrays import plain_curves, plain_rows
from symfit.api.result import Result
from symfit.data.rows.groups import Groups, array_groups, table_groups
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import MemoryRows, Rows, StreamedRows
from symfit.data.selection.binding import Binding
from symfit.data.selection.wrappers import ExtendedTable
from symfit.data.sources import is_on_cluster
from symfit.data.table import ReadOptions
from symfit.engine.core.state import ROWS
from symfit.errors import FitWarning, SymfitError, either, option
from symfit.formula.language.counts import open_families, refuse_auto
from symfit.inference.estimate import Estimate, estimate_of
from symfit.noise import Noise, choose_noise, with_distance, with_weighing
from symfit.solve.options import (
    make_problem,
    number,
    position,
    start_values,
    start_values_by_curve,
    whole_number,
)
from symfit.solve.passes import Trace, UncleanData
from symfit.solve.problem import Problem
from symfit.solve.refusal import check_enough_observations
from symfit.solve.single import Solution, fit_rows

if TYPE_CHECKING:
    from symfit.api.fits import Fits
    from symfit.data.rows.cluster import ClusterSource

Values = Mapping[str, Any] | None
Answer = TypeVar("Answer", Result, "Fits")


def fit(
    model: str | Model,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    columns: Mapping[str, Any] | None = None,
    where: str | Sequence[str] | None = None,
    start: Values = None,
    fix: Values = None,
    bounds: Values = None,
    sigma: Any = None,
    weights: Any = None,
    sigma_x: Any = None,
    noise: str | None = None,
    trials: Any = None,
    pooled: bool = False,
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

    With a table, `y` may name several columns, which are stacked as replicates: a list, a span
    "A1:H12" or a pattern "Rep*". `where` keeps the rows that meet a condition: "30 < x < 38".
    `sigma` (true standard deviations) and `weights` (relative) are a header, an array, a number,
    or a formula of columns and of the fitted value: "0.1 + 0.02*fit". `noise` is "poisson",
    "relative", or "binomial" with `trials`.
    With several responses, `y`, `sigma` and `weights` may be mappings by name, and each response
    has its own noise level unless they are `pooled`.
    `sigma_x` gives the standard deviations of the variable, or a mapping of them by name. That fit
    is by orthogonal distance, as is that of an implicit curve: "0 = (x-a)**2 + (y-b)**2 - r**2".
    `trace(step, params, loss)` is called as the fit goes. Files also take `sep`, `decimal`,
    `skip`, `encoding`, `sheet` and `dates`. Any table takes `missing` (more texts or numbers that
    mean a missing value), `time_unit` (s, min, h or d) and `times` (hm or ms).
    """
    rate = _learning_rate(method, learning_rate)
    steps = None if steps is None else whole_number(steps, "steps")
    inputs = Inputs(data, x, y, columns, sigma, weights, where, None, sigma_x, noise, trials)
    options = read_options(file_options)
    assumed = _noise(inputs, pooled, robust, robust_scale)
    named = parameter_names(start, fix, bounds)

    if method == "lm" and not file_options and (plain := plain_rows(model, inputs, named)):
        assumed = _as_bound(assumed, binding := plain.labels.binding)
        problem = make_problem(binding.equation, assumed, fix, bounds, threads)
        fitted, solution = _on_trust(problem, plain, start_values(problem, start), steps, trace)
        _check_each_response(problem, solution)
        return _warned(Result(Estimate(problem, solution, plain.labels, fitted.dropped), fitted))

    cluster, reading = _open(model, inputs, named, options)
    assumed, rows, choice = _as_bound(assumed, reading.binding), None, None
    if reading.binding.equation.is_auto:
        from symfit.inference.choice.counts import Settings, choose_counts

        rows, given = _rows(reading, cluster), Settings(start or {}, fix or {}, bounds or {})
        choice = choose_counts(rows, assumed, given, threads)
        reading = rows.reading = choice.reading
        start, fix, bounds = choice.settings
        start = start if method == "gd" else choice.values
    problem = make_problem(reading.binding.equation, assumed, fix, bounds, threads)
    values = start_values(problem, start)
    if method == "gd":
        from symfit.solve.descent import descend

        rows = rows or _rows(reading, cluster)
        solution = descend(problem, rows, values, rate, steps, trace)
    elif rows:
        solution = fit_rows(problem, rows, values, steps, trace)
    else:
        rows, solution = _solve(problem, reading, cluster, values, steps, trace)
    _check_each_response(problem, solution)
    estimate = estimate_of(problem, rows, solution)
    return _warned(Result(choice.noted_in(estimate) if choice else estimate, rows))


def fit_many(
    model: str | Model,
    data: Any = None,
    *,
    x: Any = None,
    y: Any = None,
    by: Any = None,
    shared: Sequence[str] | str = (),
    columns: Mapping[str, Any] | None = None,
    where: str | Sequence[str] | None = None,
    start: Values = None,
    fix: Values = None,
    bounds: Values = None,
    sigma: Any = None,
    weights: Any = None,
    sigma_x: Any = None,
    noise: str | None = None,
    trials: Any = None,
    pooled: bool = False,
    robust: str | None = None,
    robust_scale: float | None = None,
    steps: int | None = None,
    threads: int | None = None,
    **file_options: Any,
) -> Fits:
    """Fit each row of the array `y`, or each group of a table; otherwise as `fit`.

    `y` may be a cube with the curves along its last axis; the results are then maps.
    `by` is a header, a list of them, or "column" to fit each column of `y` by itself.
    `shared` names parameters that all curves have in common. A start value is one number, or
    one for each curve.
    """
    from symfit.api.curve_arrays import curve_arrays
    from symfit.api.fits import Fits
    from symfit.solve.many import fit_groups

    steps = None if steps is None else whole_number(steps, "steps")
    shared = shared_names(shared)
    inputs = Inputs(data, x, y, columns, sigma, weights, where, by, sigma_x, noise, trials)
    options = read_options(file_options)
    assumed = _noise(inputs, pooled, robust, robust_scale)
    named = parameter_names(start, fix, bounds, dict.fromkeys(shared))
    if open_families(formula_of(model)[0]):
        batch = either(python="fit_many (by=)", command="--by")
        refuse_auto(f"does not work with {batch}, whose curves all have the same parameters")
    if data is None:
        if by is not None:
            raise SymfitError("by= names a column of a table. Each row of an array y is a curve.")
        plain = None if file_options else plain_curves(model, inputs, named)
        groups = array_groups(*(plain or curve_arrays(model, inputs, named, options)))
    elif by is None:
        raise SymfitError(f"Name the column that tells the curves apart, with {option('by')}.")
    else:
        cluster, reading = _open(model, inputs, named, options)
        groups = _groups(reading, cluster)
    binding, equation = groups.reading.binding, groups.reading.binding.equation
    problem = make_problem(equation, _as_bound(assumed, binding), fix, bounds, threads)
    is_shared = np.zeros(len(equation.parameters), dtype=bool)
    is_shared[[position(equation, name, "shared") for name in shared]] = True
    starts = start_values_by_curve(problem, start, groups.arrays.shape if groups.arrays else ())
    fitted = fit_groups(problem, groups, starts, is_shared & ~problem.fixed, steps)
    return _warned(Fits(problem, groups, fitted))


def _open(
    model: str | Model, inputs: Inputs, parameters: tuple[str, ...], options: ReadOptions
) -> tuple[ClusterSource | None, Reading]:
    data = inputs.data
    if not is_on_cluster(data):
        return None, bound_table(model, inputs, parameters, options)
    from symfit.data.rows.cluster import cluster_source

    cluster = cluster_source(data, options)
    reading = bound_table(model, inputs._replace(data=cluster.table), parameters, options)
    if isinstance(reading.source, ExtendedTable) or min(reading.columns) < 0:
        raise SymfitError("With Dask, x and the weights must be columns of the table.")
    return cluster, reading


def _rows(reading: Reading, cluster: ClusterSource | None) -> Rows:
    if cluster:
        return cluster.rows(reading)
    return StreamedRows(reading) if reading.table.large else MemoryRows(reading)


def _groups(reading: Reading, cluster: ClusterSource | None) -> Groups:
    if cluster:
        return cluster.groups(reading)
    if reading.table.large:
        from symfit.data.rows.spilled import SpilledGroups

        return SpilledGroups(reading)
    return table_groups(reading)


def _noise(inputs: Inputs, pooled: bool, robust: str | None, robust_scale: Any) -> Noise:
    bend = None if robust_scale is None else number(robust_scale, option("robust_scale"))
    return choose_noise(
        inputs.sigma, inputs.weights, robust, bend, pooled, inputs.noise, inputs.trials
    )


def _as_bound(noise: Noise, binding: Binding) -> Noise:
    if binding.weighing:
        noise = with_weighing(noise, binding.weighing)
    if binding.distance is None:
        return noise
    return with_distance(noise, binding.distance, binding.equation)


def _learning_rate(method: str, learning_rate: Any) -> float | None:
    if method not in ("lm", "gd"):
        raise SymfitError(f"{option('method')} must be lm or gd, not {method!r}.")
    if learning_rate is None:
        return None
    if method != "gd":
        raise SymfitError(
            f"{option('learning_rate')} is for gradient descent. Add {option('method', 'gd')}."
        )
    return number(learning_rate, option("learning_rate"))


def _solve(
    problem: Problem, reading: Reading, cluster: ClusterSource | None, *how: Any
) -> tuple[Rows, Solution]:
    if not (cluster or reading.table.paths or reading.table.large):
        return _on_trust(problem, MemoryRows(reading, is_trusted=True), *how)
    rows = _rows(reading, cluster)
    return rows, fit_rows(problem, rows, *how)


def _on_trust(problem: Problem, rows: MemoryRows, *how: Any) -> tuple[Rows, Solution]:
    """Arrays are not checked unless the fit fails, since that would cost as much as the fit."""
    try:
        return rows, fit_rows(problem, rows, *how)
    except UncleanData:
        rows = MemoryRows(rows.reading)
    except SymfitError:  # a gap or a bad weight may be the real cause
        if not (rows := MemoryRows(rows.reading)).dropped:
            raise
    return rows, fit_rows(problem, rows, *how)


def _check_each_response(problem: Problem, solution: Solution) -> None:
    if problem.levels > 1:
        check_enough_observations(problem, solution.outcome.parts[:, ROWS])


def _warned(answer: Answer) -> Answer:
    for message in answer.warnings:
        warnings.warn(message, FitWarning, stacklevel=3)
    return answer
