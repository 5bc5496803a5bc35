"""Errors in the variables: what is minimised is each row's distance from the curve."""

from __future__ import annotations

from typing import NamedTuple

from symfit.formula.equation import Equation

# The search for a row's nearest point looks along each of them, and keeps a block's on the stack.
MAX_UNCERTAIN = 12
# Each observation needs the derivatives of all that share its row.
MAX_JOINT_PARTS = 8


class Distance(NamedTuple):
    """Orthogonal distance regression (Boggs, Byrd and Schnabel, 1987), with each row's shift
    solved by itself, so that only the parameters are left to the solver."""

    uncertain: tuple[str, ...]  # the variables that may be shifted
    has_sigmas: bool = True  # each has a column of standard deviations; otherwise those are 1
    is_rough: bool = False  # for a search: two steps towards the curve stand for the nearest point

    def columns(self, equation: Equation) -> list[str]:
        """What the pass reads beside the equation's own. Observations that share a row have one
        nearest point, so each also has them all, and their sigmas."""
        names = [f"sigma_{name}" for name in self.uncertain] if self.has_sigmas else []
        for place in range(len(equation.parts)) if equation.selector else ():
            names += [f"observed{place}", f"sigma{place}"]
        return names


def own_distance(equation: Equation) -> Distance | None:
    """What a formula asks for by itself, with no data: an implicit curve has no other measure."""
    return Distance(equation.variables, has_sigmas=False) if equation.is_implicit else None
