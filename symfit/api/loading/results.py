"""Results that come from a file: what they recall in place of the rows, and what they refuse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from symfit.api.fits import Fits
from symfit.api.loading.bare import ADVICE, unsupported
from symfit.api.result import Result
from symfit.data.table import Floats
from symfit.engine.core.state import EPSILON
from symfit.engine.outcome import Outcome
from symfit.errors import SymfitError, either, spelled
from symfit.formula.language.derivation import derivations
from symfit.inference.derived.values import Derived, derive
from symfit.inference.estimate import Estimate
from symfit.inference.fitted import Prediction
from symfit.lazy import lazy
from symfit.solve.many import Solutions
from symfit.solve.passes import curve_at, moves_at

# From a bare record, rounding may take this share of a variance, and this share of a value.
_OF_VARIANCE, _OF_VALUE = 1e-6, 1e-9
# A curve that only crosses zero is well above its rounding this near to the crossing.
_NEARBY = 1e-5
# Where the correlations have so small an eigenvalue, the terms cancel within the data's range, to
# the root of it. That leaves the curve nine digits.
_LEAST_EIGENVALUE = 1e-13
_CENTRED = "centred form, and its coefficients cancel"
_DERIVE = either(python='derive("curve(x)")', command='--derive "curve(x)"')


class Recalled(NamedTuple):
    """What was worked out from the rows before they were left behind."""

    notes: tuple[str, ...]
    common_notes: tuple[str, ...]
    other_sets: list[list[float]]
    doubt: str | None
    saturated: float
    lacks_scatter: bool


class Loaded(NamedTuple):
    estimate: Estimate
    recalled: Recalled


def needs_rows(what: str) -> SymfitError:
    return SymfitError(
        f"{what} needs the rows, which a saved fit does not hold. Fit the data again."
    )


def _refusing(error: Callable[..., SymfitError], *words: str) -> Any:
    """A method that only raises."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise error(*words)

    return refuse


_refused = partial(_refusing, needs_rows)


class LoadedResult(Result):
    plot, profile, write = _refused("plot()"), _refused("profile()"), _refused("write()")
    fitted, residuals = property(_refused("fitted")), property(_refused("residuals"))
    rows = property(_refused("This"))

    def __init__(self, estimate: Estimate, recalled: Recalled) -> None:
        super().__init__(estimate)
        self.recalled = recalled
        self.other_sets, self.saturated = recalled.other_sets, recalled.saturated

    @property
    def notes(self) -> list[str]:
        return list(self.recalled.notes)

    @property
    def common_notes(self) -> list[str]:
        return list(self.recalled.common_notes)

    @property
    def doubt(self) -> str | None:
        return self.recalled.doubt


_NO_INVERSION = _refusing(unsupported, "an inversion", "range of the data to look in")
_NO_SAVING = _refusing(unsupported, "a saved fit", "range of the data")


def _along_each(outcome: Outcome, lengths: Floats) -> Outcome:
    """As if each parameter moved by itself, so that no effects cancel."""
    apart = outcome.copy()
    apart.root[:] = np.diag(np.nan_to_num(lengths))
    return apart


class BareResult(LoadedResult):
    """It has only the parameters and their covariance, in doubles. Each answer is checked for
    what that rounding can do to it."""

    save = _NO_SAVING

    def invert(self, *asked: Any, **named: Any) -> Any:
        return (super().invert if self._has_range else _NO_INVERSION)(*asked, **named)

    @lazy
    def _is_polynomial(self) -> bool:
        """Other models were fitted in the very doubles that the record holds."""
        return replace(self.problem, may_centre=True).is_centred and not self.solution.history

    @lazy
    def _cancels(self) -> bool:
        varies = np.flatnonzero(self.outcome.stderr > 0)
        correlation = self.correlation[np.ix_(varies, varies)]
        if not (self._is_polynomial and len(varies) and np.isfinite(correlation).all()):
            return False
        return bool(np.linalg.eigvalsh(correlation)[0] < _LEAST_EIGENVALUE)

    def _caveats(self) -> list[str]:
        if self._has_range:
            return []
        caveat = "This record holds no range, so nothing is marked as extrapolated."
        if self._cancels:
            caveat += " Its coefficients cancel, so that the formula loses the curve."
        return [spelled(f"{caveat} {ADVICE}")]

    @property
    def _has_range(self) -> bool:
        return not np.isnan(self.extent).any()

    @property
    def notes(self) -> list[str]:
        return [*self.recalled.notes, *self._caveats()]

    @property
    def common_notes(self) -> list[str]:
        return [*self.recalled.common_notes, *([] if self.status == "failed" else self._caveats())]

    def _spread(self, columns: list[Floats], lengths: Floats) -> Floats:
        apart, size = _along_each(self.outcome, lengths), len(columns[0]) if columns else 1
        return abs(moves_at(self.problem, apart, columns, size)[1:]).sum(axis=0)

    @np.errstate(all="ignore")
    def curve(self, arrays: Sequence[Any], with_errors: bool = False) -> Floats:
        drawn = super().curve(arrays, with_errors)
        if self.status == "failed" or not drawn.size:
            return drawn
        columns = [np.ravel(np.asarray(a, np.float64)) for a in np.broadcast_arrays(*arrays)]
        columns = columns[: len(self.equation.columns)]
        if self._is_polynomial and columns:
            places = ([column * (1 + side * _NEARBY) for column in columns] for side in (-1, 0, 1))
            nearby = [
                curve_at(self.problem, self.outcome, at, drawn[0].size, False) for at in places
            ]
            rounding = EPSILON * self._spread(columns, self.outcome.params)
            if (rounding > _OF_VALUE * np.fmax.reduce(np.abs(nearby))).any():
                raise unsupported("that prediction", _CENTRED)
        if with_errors:
            self._check_error(drawn[1].ravel(), self._spread(columns, self.outcome.stderr))
        return drawn

    def _check_error(self, error: Any, apart: Any) -> None:
        """`apart` is what the error would be if no parameter made up for another."""
        is_lost = np.isnan(self.outcome.root).any() and np.isfinite(self.outcome.stderr).any()
        if is_lost or np.any(EPSILON * np.square(apart) > _OF_VARIANCE * np.square(error)):
            raise unsupported("that interval", "root of its covariance, whose entries cancel")

    def predict(self, /, *values: Any, **named: Any) -> Any:
        value = self.curve(self.as_arrays(values, named))[0]
        return value if value.ndim else float(value)

    def bands(
        self, arrays: list[Floats], level: float = 0.95, weights: Any = None, sought: str = ""
    ) -> Prediction:
        noise = self.noise
        if self.recalled.lacks_scatter and (weights is None or not noise.is_given_by_row):
            lacking = "scatter of the rows" if not noise.column else f"{noise.column} of the rows"
            otherwise = f" Or take the value and its confidence interval from {_DERIVE}."
            raise unsupported("a prediction interval", lacking, otherwise)
        found = super().bands(arrays, level, weights, sought)
        unknown = np.full(np.shape(found.value), None)[()]
        return found if self._has_range else found._replace(extrapolated=unknown)

    @np.errstate(all="ignore")
    def _derived(self, formulas: Sequence[str] | str, level: float) -> dict[str, Derived]:
        wanted = derivations(self.equation, formulas)
        for query in (query for each in wanted for query in each.queries):
            if query.kind not in ("curve", "slope") and not self._has_range:
                raise unsupported(f"{query.kind}()", "range of the data")
            if self._cancels:
                raise unsupported(f"{query.kind}()", _CENTRED)
        found = super()._derived(formulas, level)
        apart = _along_each(self.outcome, self.outcome.stderr)[None]
        for name, each in derive(self.problem, apart, True, wanted, level).items():
            self._check_error(found[name].stderr, each.stderr)
        return found

    def _check_formula(self, what: str) -> None:
        if self._cancels:
            raise unsupported(what, _CENTRED)

    @property
    def formula(self) -> str:
        self._check_formula("the fitted formula")
        return super().formula

    @property
    def source(self) -> str:
        self._check_formula("the module")
        return super().source

    def emit(self, path: Any) -> None:
        self._check_formula("code for the curve")
        super().emit(path)

    def excel(self) -> Any:
        self._check_formula("a cell formula")
        return super().excel()

    def latex(self) -> str:
        self._check_formula("the fitted formula")
        return super().latex()


class LoadedFits(Fits):
    plot, profile, test = _refused("plot()"), _refused("profile()"), _refused("test()")
    fitted, residuals = property(_refused("fitted")), property(_refused("residuals"))
    chosen = _refused("This")

    def __init__(
        self,
        kind: type[LoadedResult],
        curves: list[Loaded],
        solutions: Solutions,
        shape: tuple[int, ...],
        warnings: Sequence[str],
        notes: Sequence[str],
    ) -> None:
        self._take(curves[0].estimate.problem, curves[0].estimate.labels, solutions, shape)
        self._kind, self._curves, self._warnings, self._notes = kind, curves, warnings, notes

    def _result(self, curve: int) -> Result:
        return self._kind(self.one(curve)[0], self._curves[curve].recalled)

    def one(self, curve: int) -> tuple[Estimate, Any]:
        estimate = self._curves[curve].estimate
        solution = estimate.solution._replace(outcome=self.outcome[curve].copy())
        return estimate._replace(solution=solution), None

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings)

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    def equivalents_by_curve(self) -> list[Any]:
        return [curve.recalled.other_sets for curve in self._curves]


class BareFits(LoadedFits):
    """Each curve's answers go through its own checks."""

    invert, save = _NO_INVERSION, _NO_SAVING

    def _drawn(self, arrays: list[Floats], is_own: bool) -> list[Floats]:
        places = ([a[curve] for a in arrays] if is_own else arrays for curve in range(len(self)))
        return [np.array([fit.curve(at)[0] for fit, at in zip(self, places)])]

    def _derived(self, formulas: Sequence[str] | str, level: float = 0.95) -> dict[str, Derived]:
        for result in self if derivations(self.equation, formulas) else ():
            result._derived(formulas, level)
        return super()._derived(formulas, level)
