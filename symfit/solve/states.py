"""What a fit of differential equations asks of its rows, and the values of its states."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves
from symfit.data.rows.stores import Rows
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.core.state import BLOCK
from symfit.errors import SymfitError, option
from symfit.formula.equation import Equation
from symfit.formula.language.tree import unparse
from symfit.solve.problem import Problem

if TYPE_CHECKING:
    from symfit.engine.states.path import Flow


def flow_of(problem: Problem) -> Flow:
    return problem.engine.flow  # type: ignore[attr-defined]


def with_flow(problem: Problem, **changes: Any) -> Problem:
    """The same problem, integrated in another way."""
    from symfit.engine.states.path import ROUGHNESS_SHARE

    flow = flow_of(problem)._replace(**changes)
    shape = problem.engine.shape._replace(flow=flow, roughness=ROUGHNESS_SHARE * flow.tolerance)
    return replace(problem, shape=shape)


def with_states(problem: Problem, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add what `evaluate` needs for the model's states, if it has any, to its other values."""
    equation = problem.equation
    if equation.system is None or not all(np.size(value) for value in values.values()):
        return dict.fromkeys(equation.system.names if equation.system else (), 0.0) | dict(values)
    columns = [values.get(name, 0.0) for name in equation.columns]
    params = np.stack(np.broadcast_arrays(*(values[n] for n in equation.parameters)), axis=-1)
    shape = np.broadcast_shapes(params.shape[:-1], *map(np.shape, columns))
    rows = tuple(np.broadcast_to(column, shape).astype(float).ravel() for column in columns)
    if params.ndim > 1:  # a set for each curve where they stay the same along it, or for each row
        sets = (*shape[:-1], params.shape[-2], params.shape[-1])
        params = np.broadcast_to(params, sets).reshape(-1, params.shape[-1])
    found = dict(values)
    used = {n.text for curve in equation.curves for n in curve.walk() if n.kind == "state"}
    for place, name in enumerate(equation.system.names):
        if name in used:
            showing, chunk = with_flow(problem.plain, shown=place), Chunk(rows, rows[0])
            drawn = showing.engine.draw(showing.posed, chunk, params, tasks.VALUES)
            found[name] = drawn.reshape(shape)
    return found


def is_in_full_view(equation: Equation) -> bool:
    """Whether each state has a response that holds nothing else that is unknown."""
    assert equation.system is not None
    seen: set[str] = set()
    for curve in equation.curves:
        unknown = {node.text for node in curve.walk_formula() if node.kind in ("state", "name")}
        seen |= unknown if len(unknown) == 1 else set()
    return seen >= set(equation.system.names)


def check_times(equation: Equation, chunk: Chunk) -> None:
    system = equation.system
    assert system is not None
    first = chunk.variables[0].min(initial=np.inf)
    if first < system.start:
        state, origin = system.names[0], unparse(system.origin)
        raise SymfitError(
            f"There is a row at {system.time} = {first:.15g}, before the initial time {origin}. "
            f"Give the initial values then, as in {state}({first:.15g}) = …, or leave out such "
            f"rows with {option('where', f'{system.time} >= {origin}')}."
        )


def _check_inputs(equation: Equation, chunk: Chunk) -> None:
    """Each value of an input has a curve of its own, from the initial time on. That is not what
    is meant by a column whose values follow each other in time."""
    assert equation.system is not None
    time, columns = equation.system.time, dict(zip(equation.variables, chunk.variables))
    order = columns[time].argsort(kind="stable")
    inputs = np.column_stack([columns[name][order] for name in equation.inputs])
    changes = np.diff(inputs, axis=0) != 0
    is_change = changes.any(axis=1)
    if not is_change.any() or (np.diff(columns[time][order])[is_change] == 0).any():
        return
    if is_change.sum() < 2 * len(np.unique(inputs, axis=0)) and np.isfinite(inputs).all():
        name = equation.inputs[changes.sum(axis=0).argmax()]
        raise SymfitError(
            f"The column {name} changes with {time}, but an input must be constant along a curve. "
            f"Write it as a formula, such as where({time} < 2, 10, 0), or tell the curves apart "
            f"with {option('by')}."
        )


def check_rows(equation: Equation, chunk: Chunk) -> None:
    """Of one fit."""
    if equation.system:
        check_times(equation, chunk)
    if equation.inputs:
        _check_inputs(equation, chunk)


def in_time_order(equation: Equation, rows: Rows) -> Rows | Chunk:
    """Sorted, if the integration would otherwise begin again in most blocks of rows."""
    if equation.system is None or (chunk := rows.chunk) is None:
        return rows
    times = chunk.variables[0]
    inputs = [chunk.variables[equation.variables.index(name)] for name in equation.inputs]
    is_restart = np.logical_or.reduce([times[1:] < times[:-1], *(c[1:] != c[:-1] for c in inputs)])
    if np.count_nonzero(is_restart) * BLOCK < chunk.size:
        return rows
    order = times.argsort()
    for column in inputs:
        order = order[column[order].argsort(kind="stable")]
    return chunk.take(order)


def check_curves(equation: Equation, curves: Curves) -> None:
    """The same for each curve of a batch."""
    check_times(equation, curves.chunk)
    is_mixed = np.zeros(len(curves.spans), dtype=bool)
    for name in equation.inputs:
        column: Floats = curves.chunk.variables[equation.variables.index(name)]
        changes = np.concatenate([[0], np.cumsum(np.diff(column) != 0), [0]])
        if len(column) == curves.chunk.size:
            is_mixed |= changes[curves.spans[:, 1] - 1] > changes[curves.spans[:, 0]]
        else:  # all curves share it
            is_mixed[:1] = True
    for curve in np.flatnonzero(is_mixed & (curves.sizes > 0)).tolist():
        _check_inputs(equation, curves.one(curve))
