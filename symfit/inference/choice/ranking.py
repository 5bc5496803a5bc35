"""Rank fits of the same rows by information criteria, and test a pair that is nested."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.distributions import f_tail
from symfit.engine.core.state import SUM_SQUARED
from symfit.errors import SymfitError, option
from symfit.formula.language.tree import unparse
from symfit.inference.fitted import Fitted
from symfit.inference.uncertainty import likelihood

# The same rows give the same sum of squares within this share, in whatever order they were summed.
_SAME_ROWS = 1e-8


class Criteria(NamedTuple):
    aic: float
    aicc: float
    bic: float


class FTest(NamedTuple):
    """For counts, whose noise has no level to estimate, it is the test by the likelihood ratio."""

    simple: str
    full: str
    f: float
    df: tuple[int, float]  # the second is infinite for counts
    p: float  # small where the fuller formula is worth its extra parameters

    @property
    def chi2(self) -> float | None:
        """The fall in the deviance of counts."""
        return self.f * self.df[0] if math.isinf(self.df[1]) else None

    @property
    def fields(self) -> dict[str, Any]:
        return self._asdict() | ({} if self.chi2 is None else {"chi2": self.chi2})


def _refuse_fixed_point(fit: Fitted) -> None:
    if fit.noise.is_fixed_point:
        raise SymfitError(
            f"With {option(str(fit.noise.column))} of the fitted value, a fit minimises no "
            f"likelihood, and so has no AIC or BIC to rank by. Use {option('noise')}, or columns."
        )


def noise_levels(fit: Fitted) -> int:
    """How many the fit estimated. A response with no observations has none."""
    if fit.problem.levels == 1:
        return int(not fit.noise.is_known)
    return sum(figures.n > 0 for figures in fit.responses.values())


def criteria(fit: Fitted) -> Criteria:
    """From the normal likelihood, less the weights' own constant. Each noise level counts as a
    parameter, unless true standard deviations were given."""
    fit.refuse_if_joint("likelihood")
    if fit.noise.loss:
        raise SymfitError(
            f"A robust fit has no likelihood, and so no AIC or BIC. Leave out {option('robust')}."
        )
    n, count = fit.n, fit.n - fit.dof + noise_levels(fit)
    _refuse_fixed_point(fit)
    if fit.noise.name:
        deviance = likelihood.misfit(fit)
    else:
        deviance = fit.noise.misfit(float(fit.outcome.objective), float(fit.outcome.sst), n)
    aic = deviance + 2 * count
    correction = 2 * count * (count + 1) / (n - count - 1) if n > count + 1 else math.inf
    return Criteria(aic, aic + correction, deviance + count * math.log(n))


def standings(cases: Sequence[Sequence[Fitted]]) -> list[dict[str, Any]]:
    """Each formula's figures, summed over cases that each hold a fit of every formula."""
    entries = []
    for own in zip(*cases):
        entry: dict[str, Any] = {"model": own[0].equation.text}
        entry |= {"parameters": sum(f.n - f.dof for f in own), "sse": sum(f.sse for f in own)}
        if own[0].noise.name:
            entry["deviance"] = sum(fit.deviance for fit in own)
        entries.append(entry | dict(zip(Criteria._fields, map(sum, zip(*map(criteria, own))))))
    least = {key: min(entry[key] for entry in entries) for key in Criteria._fields}
    return [each | {f"delta_{key}": each[key] - least[key] for key in least} for each in entries]


def best_first(entries: Sequence[dict[str, Any]]) -> list[int]:
    """The places of these standings, by AICc; or by BIC where there are too few rows for that."""
    return sorted(range(len(entries)), key=lambda k: (entries[k]["aicc"], entries[k]["bic"]))


def scales_of(fit: Fitted) -> list[str]:
    """For each part: its column, as the left side transforms it."""
    headers = map(fit.labels.part_header, range(len(fit.equation.parts)))
    return [unparse(part.left, {part.name: h}) for part, h in zip(fit.equation.parts, headers)]


def _variations(fit: Fitted) -> Floats:
    """Of each part about its mean, whatever the order of the statements."""
    if fit.noise.name:  # whose weights differ between fits
        return np.array([fit.saturated])
    if not fit.equation.selector:
        return np.array([fit.outcome.sst])
    return fit.outcome.by_part(SUM_SQUARED)[np.argsort(scales_of(fit))]


def check_comparable(fits: Sequence[Fitted]) -> None:
    first = fits[0]
    for fit in fits:
        fit.refuse_if_joint("likelihood")
        if fit.equation.is_implicit != first.equation.is_implicit:
            raise SymfitError(
                "Cannot rank an implicit curve against a formula for a response. "
                "Write each of them as 0 = …."
            )
        ours, theirs = (" and ".join(sorted(scales_of(each))) for each in (first, fit))
        if ours != theirs:
            sides = "sides" if fit.equation.selector or first.equation.selector else "side"
            raise SymfitError(
                f"Cannot rank a fit of {ours} against one of {theirs}: their errors "
                f"are in different units. Give every formula the same left {sides}."
            )
        if fit.noise.loss:
            raise SymfitError(
                f"Robust fits have no likelihood to rank by. Leave out {option('robust')}."
            )
        _refuse_fixed_point(fit)
        is_same = fit.n == first.n and fit.noise.assumption == first.noise.assumption
        if not (is_same and np.allclose(_variations(fit), _variations(first), _SAME_ROWS, 0.0)):
            raise SymfitError(
                "These fits are not of the same rows. Pass the formulas and the data."
            )


def f_test(simple: Fitted, full: Fitted) -> FTest:
    extra, spare = simple.dof - full.dof, math.inf if full.noise.is_discrete else full.dof
    # With several noise levels these are geometric means, so F rises with the likelihood ratio.
    gain = max(float(simple.outcome.objective - full.outcome.objective), 0.0) / extra
    variance = 1.0 if full.noise.is_discrete else float(full.outcome.sse) / spare
    f = gain / variance if variance > 0 else math.inf if gain else 0.0
    texts = simple.equation.text, full.equation.text
    return FTest(*texts, f, (extra, spare), f_tail(f, extra, spare))
