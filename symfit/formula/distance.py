"""Errors in the variables: what is minimised is each row's distance from the curve."""

from __future__ import annotations

from typing import NamedTuple

# The search for a row's nearest point looks along each of them, and keeps a block's on the stack.
MAX_UNCERTAIN = 12
# Each observation needs the derivatives of all that share its row.
MAX_JOINT_PARTS = 8


class Distance(NamedTuple):
    """Orthogonal distance regression (Boggs, Byrd and Schnabel, 1987), with each row's shift
    solved by itself, so that only the parameters are left to the solver."""

    uncertain: tuple[str, ...]  # the variables that may be shifted
    has_sigmas: bool = True  # each has a column of standard deviations; otherwise those are 1
