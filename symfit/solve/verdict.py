"""Put the judge's ruling on one fit into words: its status, what is wrong, and what to do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symfit.engine.outcome import Outcome
from symfit.errors import option
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate
from symfit.solve.domain import separation
from symfit.solve.judge import STATUS_OF, Refit, Rulings, Trouble, judge
from symfit.solve.problem import Problem


class Verdict(NamedTuple):
    status: str = "converged"
    warnings: tuple[str, ...] = ()


_ALL_IS_WELL = Verdict()
_FIX, _BOUNDS, _START, _STEPS = map(option, ("fix", "bounds", "start", "steps"))
_UNBOUNDED = (
    Trouble.DEPENDENT,
    Trouble.RAN_AWAY,
    Trouble.DEGENERATE,
    Trouble.NO_MINIMUM,
    Trouble.STALLED,
)
_MESSAGES = {
    Trouble.CUT_SHORT: f"The fit stopped at step {{steps}}, short of a minimum. Raise {_STEPS}.",
    Trouble.OUT_OF_RANGE: (
        "The best {names} lies outside the range of float64, so the fit cannot reach it. Rescale "
        "or shift {x} in the formula, as in ({x}/2000) or ({x} - 2000), so that its values are "
        "near 1."
    ),
    Trouble.DEPENDENT: (
        "The data cannot separate {names}: other values fit equally well. "
        f"Remove one of them or hold it with {_FIX}, or add data that tells them apart."
    ),
    Trouble.ABSENT: "The data cannot determine {names}: that term's amplitude is zero. Remove it.",
    Trouble.RAN_AWAY: (
        "{names} ran away: the error keeps falling, or stays level, as the fit moves without "
        f"bound. Use a simpler formula, {_FIX} or {_BOUNDS}, or add data."
    ),
    Trouble.DEGENERATE: (
        "The data cannot separate {names}: at the best fit their effects on the curve coincide, "
        f"so their errors mean nothing. Use a formula with fewer terms, or hold one with {_FIX}."
    ),
    Trouble.NO_DIGITS: (
        "The terms cancel to more digits than float64 has, so the minimum cannot be verified. "
        "Shift {x} in the formula, as in ({x} - 2000), so that its values are near 0."
    ),
    Trouble.STALLED: (
        "No step lowers the error, but this is not a verified minimum: the fit is probably at the "
        f"edge of a function's domain. Keep it inside with {_BOUNDS}, or try {_START}."
    ),
    Trouble.NO_MINIMUM: (
        f"No minimum was reached in {{steps}} steps. Raise {_STEPS}, or try {_START}."
    ),
}
_MESSAGES_ON_ONE = _MESSAGES | {
    Trouble.DEPENDENT: (
        "The data cannot determine {names}: other values fit equally well. "
        f"Remove it, hold it with {_FIX}, or add data on which it has an effect."
    ),
    Trouble.DEGENERATE: (
        "The data cannot determine the error of {names}: at the best fit, a small change in it "
        f"leaves the curve as it is. Hold it with {_FIX}, or use a simpler formula."
    ),
}


_SCALE = (
    "An implicit curve stays the same when {names} are all multiplied by one number, so they have "
    f"no errors. Hold one that is not 0 at 1, with {_FIX}."
)


def _only_scale(problem: Problem, fit: Outcome, names: list[str]) -> bool:
    """Whether each term of an implicit curve has one of these for a factor."""
    equation = problem.equation
    if not equation.is_implicit:
        return False
    doubled = {n: (1 + (n in names)) * value for n, value in zip(equation.parameters, fit.params)}
    place = dict(zip(equation.variables, fit.extent[:, 1]))
    with np.errstate(all="ignore"):
        once = evaluate(equation.model, dict(zip(equation.parameters, fit.params)) | place)
        return bool(np.isclose(evaluate(equation.model, doubled | place) / once, 2.0))


def listed(names: list[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def _is_baseline(problem: Problem, names: list[str]) -> bool:
    """Whether they are the coefficients of a `poly` that is not centred, being one term of more."""
    polys = (family for family in parse(problem.equation.text).families if family.shape == "poly")
    return not problem.is_centred and any(names == [c for (c,) in poly.members] for poly in polys)


def worded(problem: Problem, fit: Outcome, ruling: Rulings) -> Verdict:
    trouble, names, warnings = Trouble(ruling.trouble), problem.names(ruling.culprits), []
    if trouble in _MESSAGES:
        message = (_MESSAGES_ON_ONE if len(names) == 1 else _MESSAGES)[trouble]
        if trouble == Trouble.DEPENDENT and _only_scale(problem, fit, names):
            message = _SCALE
        x = (*problem.equation.variables, "x")[0]
        warnings.append(message.format(names=listed(names), x=x, steps=f"{fit.steps:.0f}"))
    if trouble == Trouble.DEPENDENT and _is_baseline(problem, names):
        warnings.append(f"If {x} is far from 0, shift it, as in poly({x} - 1e6, {len(names) - 1}).")
    if trouble in _UNBOUNDED and (cause := separation(problem, fit)):
        warnings = [cause[0]] if cause[1] else [*warnings, cause[0]]
    if ruling.explains_nothing:
        warnings.append(
            "The fit is no better than a constant: the response is flat within its noise, or "
            f"the formula does not suit it. {listed(problem.names(problem.plain.is_shape))} may "
            "mean nothing. Plot the data."
        )
    if fit.dof == 0 and not problem.noise.is_known:
        warnings.append(
            "There are as many parameters as rows, so the errors are undefined. Add more rows."
        )
    for name in problem.names(problem.is_threshold):
        warnings.append(
            f"{name} only places a jump, so it is known to between two rows and has no standard "
            "error. The other errors take it as exact."
        )
    return Verdict(str(STATUS_OF[trouble]), tuple(warnings))


def verdict_on(
    problem: Problem, fit: Outcome, refit: Refit | None = None, is_cut_short: bool = False
) -> Verdict:
    """Judge a lone fit, as a batch of one."""
    if fit.is_plain and not problem.has_thresholds:
        return _ALL_IS_WELL
    rulings = judge(problem, fit[None], None if refit is None else lambda _: refit, is_cut_short)
    return worded(problem, fit, rulings.of(0))
