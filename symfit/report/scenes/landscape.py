"""The loss that gradient descent went down: against the step, and along each parameter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.tree import evaluate
from symfit.inference.fitted import Fitted
from symfit.inference.uncertainty.scatter import row_deviations
from symfit.report.scenes.axis import Axis, span_of
from symfit.report.scenes.cloud import observed
from symfit.solve.single import History

MOST_SECTIONS = 8
_GRID, _SAMPLE = 201, 4096  # the points of a section, and the rows that are enough for its shape
# Past so many steps, or so great a fall, a linear axis would hide the first or the last of the way.
_MANY_STEPS, _GREAT_FALL = 50, 20
# The last steps of a diverging descent would shrink its zigzag across the valley to nothing. So the
# path is cut where the loss is so many times the first.
_DIVERGED = 1e3


class Section(NamedTuple):
    """The loss along one parameter, with the others held at the descent's lowest point."""

    name: str
    values: Floats
    losses: Floats
    path: Floats  # the parameter at the history's steps, as far as they are shown


def step_axes(history: History) -> tuple[Axis, Axis]:
    last = history.steps[-1]
    steps = Axis("step", 0, last, "symlog" if last > _MANY_STEPS else "linear")
    return steps.padded(), loss_axis(history.losses).padded()


def loss_axis(losses: Sequence[float]) -> Axis:
    low, high, least = span_of(np.array(losses))
    axis = Axis("summed squared error", low, high)
    return axis._replace(low=least, scale="log") if _GREAT_FALL * least < high else axis


@np.errstate(all="ignore")
def sections(fit: Fitted, history: History) -> list[Section]:
    """For the first few free parameters. Of many rows, a sample gives the shape."""
    if fit.noise.distance:  # which the formula's values alone do not give
        return []
    sample, lowest = fit.rows.sample(_SAMPLE), int(np.argmin(history.losses))
    last = np.flatnonzero(np.array(history.losses) <= _DIVERGED * history.losses[0])[-1]
    response, paths = observed(fit, sample), np.array(history.params[: max(last + 1, 2)]).T
    known = dict(zip(fit.params, history.params[lowest]))
    best = fit.curve(list(sample.variables or [sample.response]))[0]
    deviations = row_deviations(fit, sample, best)  # held at the fit, as within a step
    known |= zip(fit.equation.columns, sample.variables)

    def loss(changes: dict[str, Floats]) -> Floats:
        curve = evaluate(fit.equation.model, known | changes)
        return np.sum(((response - curve) / deviations) ** 2, -1)

    found, to_all_rows = [], history.losses[lowest] / loss({}) if fit.n > sample.size else 1.0
    for j in np.flatnonzero(~fit.problem.fixed)[:MOST_SECTIONS]:
        name, path = fit.equation.parameters[j], paths[j]
        reach = 1.15 * abs(path - path[lowest]).max() or 0.1 * abs(path[lowest]) or 1.0
        # Cubes crowd round the lowest point, where a logarithmic axis makes the valley sharp.
        values = path[lowest] + reach * np.linspace(-1, 1, _GRID) ** 3
        values = values.clip(fit.problem.lower[j], fit.problem.upper[j])
        found.append(Section(name, values, to_all_rows * loss({name: values[:, None]}), path))
    return found
