"""Fit all the curves of a batch, wherever they are, and judge each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.groups import Groups, Part
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.core import state
from symfit.engine.outcome import Outcome, stacked
from symfit.errors import SymfitError
from symfit.solve.batch import judge_batch, solve_batch
from symfit.solve.judge import Rulings
from symfit.solve.problem import Problem
from symfit.solve.refusal import too_few_observations
from symfit.solve.states import check_curves
from symfit.solve.verdict import Verdict


class Solutions(NamedTuple):
    """Each array has an entry for each curve."""

    labels: Sequence[Any]
    sizes: Any
    dropped: Any
    unlabelled: int  # rows with no group
    firsts: Any  # the first curve of each of the groups' parts, and their number
    outcome: Outcome
    rulings: Rulings
    is_shared: Any  # a mask of the parameters
    joint: Verdict | None  # on those


def _describe(part: Part) -> tuple[Sequence[Any], Any, Any, int]:
    return part.labels, part.curves.sizes, part.dropped, part.unlabelled


def _check_part(problem: Problem, part: Part) -> None:
    check_curves(problem.equation, part.curves)


def _solve_part(
    problem: Problem, steps: int | None, part: Part, starts: Floats
) -> tuple[Outcome, Rulings]:
    fits = solve_batch(problem, part.curves, starts, steps)
    if problem.levels > 1:
        is_short = too_few_observations(problem, fits.parts[..., state.ROWS]).any(axis=1)
        fits[is_short] = Outcome.failed((), fits.columns, tasks.ESTIMATE)
    return fits, judge_batch(problem, part.curves, fits, bool(steps))


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def fit_groups(
    problem: Problem, groups: Groups, starts: Floats, is_shared: Any, steps: int | None
) -> Solutions:
    names, sizes, dropped, unlabelled = zip(*groups.map(_describe))
    labels = names[0] if len(names) == 1 else [label for part in names for label in part]
    if problem.equation.system:
        groups.map(partial(_check_part, problem))
    firsts = np.array([0, *accumulate(map(len, names))])
    if starts.ndim == 2 and len(starts) != len(labels):
        raise SymfitError(f"A start needs one value, or one for each of the {len(labels)} curves.")
    by_part = [starts] * len(names) if starts.ndim == 1 else np.split(starts, firsts[1:-1])
    joint = None
    if np.count_nonzero(is_shared):
        from symfit.solve.shared.linear import solve_linear
        from symfit.solve.shared.nonlinear import solve_nonlinear

        by_part = [np.broadcast_to(s, (len(n), len(is_shared))) for s, n in zip(by_part, names)]
        with np.errstate(all="ignore"):
            solve = solve_linear if problem.is_centred else solve_nonlinear
            outcome, rulings, joint = solve(problem, groups, is_shared, by_part, steps)
    else:
        outcomes, judged = zip(*groups.map(partial(_solve_part, problem, steps), by_part))
        outcome, rulings = stacked(outcomes), Rulings(*map(_joined, zip(*judged)))
    described = labels, _joined(sizes), _joined(dropped), sum(unlabelled) + groups.stray, firsts
    return Solutions(*described, outcome, rulings, is_shared, joint)
