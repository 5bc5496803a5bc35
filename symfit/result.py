"""What `fit` returns: a fit's numbers, and every way to show them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symfit.files import output_path
from symfit.formula.derivation import derivations
from symfit.inference import invert, profile, ranking
from symfit.inference.derived import Derived, derive, last, of_one
from symfit.inference.fitted import Fitted, Interval
from symfit.report import formulas, html, record, text
from symfit.report.findings import Findings
from symfit.report.targets import check_module_name

Path = str | os.PathLike[str]


class Result(Fitted):
    def profile(self, level: float = 0.95) -> dict[str, Interval]:
        """Profile-likelihood intervals, which may be asymmetric or open-ended."""
        return profile.profile(self, level)

    def invert(self, value: float, level: float = 0.95) -> list[invert.Inversion]:
        """Each x in the data's range at which the curve reaches `value`, with its intervals."""
        return invert.invert(self, value, level)

    def derive(self, formula: str, level: float = 0.95) -> Derived:
        """A formula of the parameters, with its error: "log(2)/k".

        It may use `curve(x)`, `slope(x)`, `area(a, b)`, `peak()` and `peak_x()`.
        """
        return last(self._derived(formula, level), formula)

    @property
    def derived(self) -> dict[str, Derived]:
        """The model's definitions that hold no variable."""
        return self._derived((), 0.95)

    def _derived(self, formulas: Sequence[str] | str, level: float) -> dict[str, Derived]:
        if not (wanted := derivations(self.equation, formulas)):
            return {}
        problem = self.problem
        if self.solution.history:  # a descent has parameters of its own, but no centred curve
            problem = replace(problem, may_centre=False)
        found = derive(problem, self.outcome[None], self.status == "converged", wanted, level)
        return {name: of_one(each) for name, each in found.items()}

    @property
    def aic(self) -> float:
        return ranking.criteria(self).aic

    @property
    def aicc(self) -> float:
        return ranking.criteria(self).aicc

    @property
    def bic(self) -> float:
        return ranking.criteria(self).bic

    @property
    def formula(self) -> str:
        """The fitted formula, centred if need be, with the digits to reproduce the curve."""
        return formulas.as_text(self, formulas.faithful(self))

    @property
    def source(self) -> str:
        """The generated module, with the fitted values in it."""
        return formulas.source(self)

    def emit(self, path: Path) -> None:
        check_module_name(path)
        with output_path(path, self.labels.paths) as draft:
            draft.write_text(self.source, "utf-8")

    def latex(self) -> str:
        from symfit.report.latex import of_sides

        return of_sides(self.equation.response, formulas.faithful(self))

    def findings(
        self,
        level: float = 0.95,
        predict: Any = None,
        invert: Sequence[float] = (),
        profile: bool = False,
        derive: Sequence[str] | str = (),
    ) -> Findings:
        points = [] if predict is None else [np.ravel(a) for a in self.as_arrays((predict,), {})]
        return Findings(
            level,
            points,
            self.bands(points, level) if points else None,
            [(float(value), self.invert(value, level)) for value in np.atleast_1d(invert)],
            self.profile(level) if profile else None,
            self._derived(derive, level),
        )

    def report(self, **asked: Any) -> str:
        """The command's report. It takes `level`, `predict`, `invert`, `profile`, `derive`."""
        return text.report(self, self.findings(**asked))

    def to_dict(self, **asked: Any) -> dict[str, Any]:
        """The command's JSON record. It takes `level`, `predict`, `invert`, `profile`, `derive`."""
        return record.record(self, self.findings(**asked))

    def plot(self, path: Path | None = None, level: float = 0.95, predict: Any = None) -> Any:
        """Draw the fit, and save it if given a path. Returns the Matplotlib figure."""
        from symfit.report.plot import plot_fit

        return plot_fit(self, self.findings(level, predict), path)

    def write(self, path: Path, level: float = 0.95) -> None:
        """Write the rows with fitted value, residual and intervals, as CSV or Parquet."""
        from symfit.report.export import write_rows

        write_rows(self, path, level)

    def __str__(self) -> str:
        warnings = [line for each in self.warnings for line in text.wrapped(each, "Warning: ")]
        return text.joined([[self.report()], warnings])

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.6g}" for name, value in self.params.items())
        return f"<Result {self.equation.text}: {self.status}, {values}>"

    def _repr_html_(self) -> str:
        return html.fit_html(self, self.findings())
