"""Whether a curve's own residuals show that a search would find nothing better than its fit.

A missed peak or wave need leave no pattern between neighbouring rows. But it can take the place
of a fitted one only if it explains more, and it cannot explain more than the residuals hold. So a
fit is safe where each of its terms is dominant: it explains more than all that is left.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.core.state import MUCH_LEFT
from symfit.engine.outcome import Outcome
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.draws.scales import turns_too_fast
from symfit.solve.tidy.order import signed_mask

# A dominant term explains this many times the error, which leaves room for one that overlaps it.
_DOMINANT = 2.0
# From this inflation on, the valley is so flat that starts end far apart in it.
_FLAT_VALLEY = 1e8
_ENDS = np.array([[0], [1]])
# With fewer rows than this times the square of its terms, a polynomial can follow an outlier at its
# end and leave no pattern.
_ROWS_A_SQUARE = 2
# With so many rows to spare, a wrong peak or wave leaves a pattern that shows.
AMPLE_ROWS = 50
# An alias within this share of the start may be the one that was meant.
_JUMP = 0.5


def needs_no_search(problem: Problem, fits: Outcome) -> Any:
    """Whether a search would be wasted on robust fits of rows in order."""
    if not problem.is_centred:
        # Beside a curve that reaches an overload, the other rows' residuals look like rounding.
        return fits.has_signs(tasks.SOUND, lacking=tasks.WEAK | tasks.PATTERNED | tasks.IS_EXACT)
    has_enough = fits.rows >= _ROWS_A_SQUARE * problem.free_count**2
    return fits.has_signs(0, lacking=tasks.PATTERNED) & has_enough


def may_hide_pattern(problem: Problem, fits: Outcome) -> Any:
    """Whether a misplaced peak or wave could pass for noise: few rows, and much left over."""
    if not problem.roles.is_placed or problem.plain is not problem:
        return np.False_
    is_short = fits.dof < AMPLE_ROWS
    return is_short & (fits.sse > MUCH_LEFT * fits.sst) if np.any(is_short) else is_short


def is_clear(problem: Problem, fits: Outcome) -> Any:
    """A minimum that the data fix well, and whose peaks and waves stand out of the noise."""
    is_vague = (fits.stderr > abs(fits.params)).dot(signed_mask(problem.plain))
    is_firm = fits.has_signs(tasks.SOUND, lacking=tasks.WEAK) & (fits.dof > 0)
    if problem.noise.loss:
        is_firm &= needs_no_search(problem, fits)
    return is_firm & ~is_vague & (fits.inflation < _FLAT_VALLEY)


def is_dominant(problem: Problem, curves: Curves, fits: Outcome) -> Any:
    if not problem.roles.amplitudes or problem.noise.loss:
        return _has_large_terms(problem, fits, fits.dof)
    # With the shapes held, an amplitude's error shows its term's size. That only makes it smaller.
    left = np.maximum(fits.rows, fits.sse / fits.variance)
    found = fits.is_sound & _has_large_terms(problem, fits, left) & (not problem.noise.distance)
    if np.count_nonzero(found) == len(found):
        return found
    params, spans = fits.params[~found], curves.spans[~found]
    held = solve_each(problem.only_linear, curves.chunk, params, ONE_STEP, spans=spans)
    if len(pinned := np.flatnonzero(held.is_pressed.any(axis=1))):
        # At a bound an amplitude has no error, so it takes the one that it would have without.
        free = problem.plain.unbounded.only_linear
        freed = solve_each(free, curves.chunk, params[pinned], ONE_STEP, spans=spans[pinned])
        held.stderr[pinned] = (
            freed.stderr * np.sqrt(held.variance[pinned] / freed.variance)[:, None]
        )
    found[~found] = _has_large_terms(problem, held, held.dof)
    return found


def _has_large_terms(problem: Problem, fits: Outcome, left: Any) -> Any:
    """`left` is the error, in units of the noise's variance."""
    roles, found = problem.roles, np.ones(len(fits), dtype=bool)
    sizes = np.fmax(np.square(fits.params / fits.stderr), 0.0)  # and 0 for NaN
    for members in roles.components:
        if amplitudes := [j for j in members if j in roles.amplitudes and not problem.fixed[j]]:
            found &= sum(sizes[:, j] for j in amplitudes) > _DOMINANT * left
        else:  # its size is known only if it is the whole curve
            found &= (fits.sst > (1 + _DOMINANT) * fits.sse) & (len(roles.components) == 1)
    return found


def _may_be_alias(problem: Problem, curves: Curves, params: Floats) -> Any:
    """A wave that is too fast for the rows' spacing may fit just as a slower one does."""
    if not problem.roles.waves:
        return np.False_
    equation, rows = problem.equation, _ENDS * (curves.sizes - 1)
    values = dict(zip(equation.parameters, params.T))
    for name, (first, last) in zip(equation.variables, curves.variables_at(rows)):
        values[name] = np.array([first, first + (last - first) / (rows[1] // len(equation.parts))])
    return turns_too_fast(problem.roles.waves, values)


def has_jumped_to_alias(problem: Problem, curves: Curves, params: Floats, starts: Floats) -> Any:
    """Where a wave is flat to the solver, one step can take its frequency anywhere."""
    is_far = (abs(params - starts) > _JUMP * abs(starts)).dot(signed_mask(problem.plain))
    if not np.count_nonzero(is_far):
        return is_far
    return is_far & _may_be_alias(problem, curves, params) & ~_may_be_alias(problem, curves, starts)


def is_beyond_doubt(problem: Problem, curves: Curves, fits: Outcome, was_searched: bool) -> Any:
    """For clear fits that two starts have reached.

    One peak or one decay has few minima, so where a search has tried starts of all kinds it needs
    either dominance or residuals with no pattern. Anything else needs both. After a search, a
    slight pattern is put down to chance.
    """
    roles = problem.roles
    is_white = fits.has_signs(0, lacking=tasks.BOLD if was_searched else tasks.PATTERNED)
    is_simple = was_searched and len(roles.components) == 1 and not roles.waves
    if not roles.is_placed:
        return is_white | is_simple
    dominant = is_dominant(problem, curves, fits) & ~_may_be_alias(problem, curves, fits.params)
    return dominant | is_white if is_simple and not problem.noise.loss else dominant & is_white
