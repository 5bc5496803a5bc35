"""Try a full set of start values on a sample of the groups.

A lone fit trusts a start that leads to a sound fit with no pattern, and so does this. The sample's
fit then also spares all other groups the first and longest steps.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symfit.data.rows.chunk import Curves
from symfit.data.rows.groups import Groups, GroupsInHand
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core.state import COARSE
from symfit.engine.outcome import Outcome
from symfit.solve.passes import ONE_STEP, solve_each
from symfit.solve.shared import witnesses
from symfit.solve.shared.joint import Division
from symfit.solve.shared.members import Members
from symfit.solve.shared.outer import solve_outer
from symfit.solve.tidy.shapes import upside_down

# Up to so many groups are their own sample. Of more, one in so many is taken, within these limits.
_FEW_GROUPS, _ONE_IN, _SMALLEST, _LARGEST = 256, 64, 64, 1024
# A start that needs more steps than this is no better than what the groups would propose. A sample
# lies many standard errors from the minimum of all groups, so near is enough there.
_STEPS, _SAMPLE_TOLERANCE = 30, 0.05
# Chance gives a few groups in a hundred a pattern. This share of them must leave no doubt.
_MOSTLY_CLEAR = 0.85


class Lead(NamedTuple):
    shared: Outcome
    members: Members
    fits: Outcome
    heard: witnesses.Witnesses  # a few of the sample


def _is_trusted(division: Division, starts: list[Floats]) -> bool:
    """Like terms may have to trade places, and a kink has a minimum at many a row."""
    problem = division.problem
    roles, needed = problem.roles, problem.is_shape | division.is_shared
    if roles.twins or roles.corners or problem.areas or problem.has_thresholds:
        return False
    # A start that all groups have in common is one row, repeated by its strides.
    distinct = (part if part.strides[0] else part[:1] for part in starts)
    return not any(np.isnan(part[:, needed]).any() for part in distinct)


def lead_in(division: Division, groups: Groups, starts: list[Floats]) -> Lead | None:
    """None if the start values are too few, or leave a doubt."""
    if not _is_trusted(division, starts):
        return None
    count = sum(map(len, starts))
    size = count if count <= _FEW_GROUPS else min(max(count // _ONE_IN, _SMALLEST), _LARGEST)
    sample = witnesses.at(groups, starts, np.arange(size) * (count - 1) // max(size - 1, 1))
    (rows, spans), given = sample.curves, np.nan_to_num(sample.starts)
    if not rows.size:
        return None
    members = Members(division, GroupsInHand(sample.curves), [given])
    members.drops_failures = True
    effort = Effort(COARSE if size == count else _SAMPLE_TOLERANCE, _STEPS)
    middle = np.sort(given, axis=0)[size // 2]
    shared = solve_outer(division.outer, rows, middle, effort, [members])
    if not shared.is_sound:
        return None
    fits = members.finish(shared)
    is_clear = fits.has_signs(tasks.PLAIN, lacking=tasks.WEAK | tasks.PATTERNED)
    is_clear &= np.equal(upside_down(division.problem, fits.params), 0)  # whatever the start says
    if np.count_nonzero(is_clear) < _MOSTLY_CLEAR * size:
        return None
    # With every parameter free, the Gram matrices show whether doubles hold the shared ones' part.
    problem = division.problem.without_loss if division.problem.noise.loss else division.problem
    apart = solve_each(problem, rows, fits.params, ONE_STEP, spans=spans)
    has_spare_rows = np.count_nonzero(apart.dof > 0) >= _MOSTLY_CLEAR * size
    if not has_spare_rows or (apart.inflation > tasks.MOST_GROUP_INFLATION).any():
        return None
    few = np.arange(0, size, -(-size // witnesses.CHOSEN))
    heard = witnesses.Witnesses(Curves(rows, spans[few]), sample.starts[few])
    return Lead(shared, members, fits, heard)
