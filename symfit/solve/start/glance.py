"""Settle an easy curve with a few dozen starts, or say that it needs the whole search.

A formula with few shape parameters has few minima. A glance stands only where many of its runs end
at one fit, no other minimum comes near that, and the fit itself leaves no doubt (`evidence`).
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk, Curves, Indices
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.core.record import allocate
from symfit.engine.core.state import FEW_ROWS
from symfit.engine.outcome import Outcome
from symfit.engine.racing import RIVAL, VOTES, Race
from symfit.formula.structure.shaped import shaped
from symfit.solve.evidence import AMPLE_ROWS, is_beyond_doubt, is_clear
from symfit.solve.problem import Problem
from symfit.solve.start.draws.limits import within_bounds
from symfit.solve.start.draws.recorded import recorded_draws
from symfit.solve.start.draws.scales import strong_frequencies
from symfit.solve.start.draws.sites import about_median, emphasis_on
from symfit.solve.start.draws.tape import Tape
from symfit.solve.start.runs import rival_limit
from symfit.solve.tidy.order import signed_mask
from symfit.solve.tidy.spelling import usual_ranges

# By the number of shape parameters: the draws, the runs, and how many of those must agree.
_SIZES = {1: (24, 8, 4), 2: (64, 12, 4), 3: (112, 14, 5), 4: (256, 24, 6)}
# Runs come near enough to their minimum that their errors agree to the share below.
_ROUGH, AGREED = Effort(1e-2, 18, 0.05), 1e-4
# Other signs may draw nearly the same curve, so each pattern of them gets so many runs at least.
_RUNS_OF_A_KIND = 2
# With fewer rows to spare than these for each shape parameter, quite other curves may fit as well.
# A wave needs the second figure besides, since a faster one can pass through any few rows.
_SPARE_ROWS, _ROWS_FOR_WAVES = 4, 8
# Then one term with no wave races as many starts as the first round of the whole search would, and
# needs only so many rows to spare.
_THOROUGH, _FEWEST_SPARE = (448, 48, 8), 2
# On few rows, a wave or a formula of many shapes can come near the data in many ways. Its fit may
# then leave only this share of the variation.
_MANY_SHAPES, _LITTLE_LEFT = 3, 0.04
# Waves are drawn at so many of a periodogram's peaks.
_PEAKS = 3
# The draws of a batch see so many rows of each curve at most.
_MOST_ROWS = 256


class Plan(NamedTuple):
    """All of a glance that depends on no data."""

    draws: Tape
    fixed: Floats
    has_bounds: bool
    waving: list[int]  # the variables along which there are waves
    rules: Race
    quorum: int
    least_dof: int
    is_pliant: bool


def _rules(problem: Problem, draws: int, runs: int) -> Race:
    """Half of the runs go to the best draws, and the rest are spread over the better half."""
    rules = allocate(Race, {"starts": draws, "parameters": len(problem.fixed)})
    rules.starts, rules.runs_of_a_kind, rules.agreed = draws, _RUNS_OF_A_KIND, AGREED
    rules.is_run[: runs // 2] = 1
    rules.is_run[np.linspace(runs // 2, draws // 2, runs // 2).astype(int)] = 1
    rules.is_signed[:] = signed_mask(problem)
    rules.lowest[:], rules.highest[:] = usual_ranges(problem)  # a winner there needs no tidying
    return rules


@lru_cache(maxsize=256)
def _shape_count(problem: Problem) -> int:
    """Or 0 for the models whose minima are many, whatever their parameters."""
    equation, roles = problem.equation, problem.roles
    if equation.system or equation.selector or not equation.variables or roles.corners:
        return 0
    if problem.noise.plain is not problem.noise or problem.is_reduced:
        return 0
    if shaped(equation).numbered or any(node.is_complex for node in equation.model.walk()):
        return 0
    return int(problem.is_shape.sum())


@lru_cache(maxsize=256)
def plan_for(problem: Problem, rows: int) -> Plan | None:
    """None where no glance at so many rows could be enough."""
    roles, shapes, spare = problem.roles, _shape_count(problem), rows - problem.free_count
    if shapes not in _SIZES:
        return None
    least_dof = _SPARE_ROWS * shapes + (_ROWS_FOR_WAVES if roles.waves else 0)
    if any(wave not in roles.angles.values() for wave in roles.waves):
        least_dof = AMPLE_ROWS  # with no phase to take up a shift, each of its lobes is a minimum
    if spare >= least_dof:
        return _plan(problem, *_SIZES[shapes], least_dof)
    if spare >= _FEWEST_SPARE and len(roles.components) == 1 and not roles.waves:
        return _plan(problem, *_THOROUGH, _FEWEST_SPARE)
    return None


def plan_for_all(problem: Problem, sizes: Indices) -> Plan | None:
    """For curves of these lengths. A long one is sooner fitted alone, from a sample."""
    if not len(sizes) or sizes.max() > FEW_ROWS:
        return None
    return plan_for(problem, int(sizes.sum()) // len(sizes))


@lru_cache(maxsize=256)
def _plan(problem: Problem, draws: int, runs: int, quorum: int, least_dof: int) -> Plan:
    equation, roles = problem.equation, problem.roles
    names = equation.variables
    waving = [v for v, name in enumerate(names) if any(name in w.names for w in roles.waves)]
    tape = recorded_draws(
        equation,
        tuple(problem.names(problem.is_linear)),
        tuple(problem.names(problem.fixed)),
        tuple(names[v] for v in waving),
        draws,
    )
    is_pliant = bool(waving) or _shape_count(problem) >= _MANY_SHAPES
    has_bounds = bool(problem.is_bounded.any())
    fixed = problem.start[problem.fixed]
    return Plan(
        tape, fixed, has_bounds, waving, _rules(problem, draws, runs), quorum, least_dof, is_pliant
    )


def _frequencies(x: Floats, signal: Floats) -> Floats:
    """A periodogram with too few peaks repeats them; one with none gives no finite draw."""
    if x.ndim > 1:
        return np.array([_frequencies(*curve) for curve in zip(x, signal)])
    found = strong_frequencies(x, signal, _PEAKS)
    return found if len(found) == _PEAKS else np.resize(found if len(found) else np.nan, _PEAKS)


def _starts(problem: Problem, plan: Plan, seen: Chunk) -> Floats:
    """The columns are one curve's, or have a line for each curve."""
    response = problem.equation.observed(seen.variables, seen.response)
    signal, variables = about_median(response), seen.variables[: len(problem.equation.variables)]
    likely = [_frequencies(variables[v], signal) for v in plan.waving]
    starts = plan.draws.replay(response, emphasis_on(signal), *variables, *likely, *plan.fixed)
    return within_bounds(problem, starts, np.random.default_rng(1)) if plan.has_bounds else starts


def _side_by_side(curves: Curves) -> Chunk:
    """Columns with a line for each curve. Curves of other lengths skip or repeat rows."""
    sizes = curves.sizes
    size = min(int(sizes.mean()), _MOST_ROWS)
    rows = np.arange(size)[:, None] * (sizes - 1) // max(size - 1, 1)
    variables = tuple(np.ascontiguousarray(each.T) for each in curves.variables_at(rows))
    return Chunk(variables, curves.chunk.response[curves.spans[:, :1] + rows.T])


def glance(
    problem: Problem, plan: Plan, curves: Curves, is_second_opinion: bool = False
) -> tuple[Outcome, Any]:
    """Each curve's best rough fit, and whether that leaves no call for a search.

    If the caller has reached that fit in another way too, the two together count as a search.
    """
    is_whole = curves.spans.tolist() == [[0, curves.chunk.size]]
    starts = _starts(problem, plan, curves.chunk if is_whole else _side_by_side(curves))
    best, standings = problem.engine.race(problem.posed, *curves, starts, _ROUGH, plan.rules)
    is_sure = standings[:, VOTES] >= plan.quorum
    is_sure &= standings[:, RIVAL] >= rival_limit(best.sse, best.sst)
    is_sure &= (best.dof >= plan.least_dof) & is_clear(problem, best)
    if plan.is_pliant:
        is_sure &= (best.dof >= AMPLE_ROWS) | (best.sse < _LITTLE_LEFT * best.sst)
    return best, is_sure & is_beyond_doubt(problem, curves, best, was_searched=is_second_opinion)
