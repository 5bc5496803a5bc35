"""What `fit` returns: a fit's numbers, and every way to show them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symfit.files import output_path
from symfit.formula.language.derivation import derivations
from symfit.inference import prediction
from symfit.inference.choice import ranking
from symfit.inference.derived.peaks import Peak, peaks_of
from symfit.inference.derived.values import Derived, derive, last, of_one
from symfit.inference.estimate import Candidate
from symfit.inference.fitted import Fitted, Interval
from symfit.inference.parts import parts_of
from symfit.inference.states import hidden_states, state_at, state_names
from symfit.lazy import lazy
from symfit.report import record
from symfit.report.findings import Findings, predictions_at
from symfit.report.formulas import statements
from symfit.report.formulas.excel import cell_formula
from symfit.report.targets import check_module_name, is_c, stem_of
from symfit.report.words import layout, text
from symfit.report.words.printable import printable

if TYPE_CHECKING:
    from symfit.data.rows.given import Given
    from symfit.inference.rowwise import ByRow

Path = str | os.PathLike[str]


class Result(Fitted):
    given: Callable[[], Given] | None = None  # for one curve of many: finds its rows

    def predict(self, /, *values: Any, **named: Any) -> Any:
        """The curve at numbers, dates or arrays: one for each variable, in order or by name.

        With several responses, a mapping by name.
        """
        if not named and (few := prediction.at_few(self, values)) is not None:
            return few
        return prediction.curves(self, self.as_arrays(values, named))

    def predict_intervals(self, /, *values: Any, level: float = 0.95, weights: Any = None) -> Any:
        """`predict` with both intervals. `weights` is the new rows' sigma or weight.

        After a fit with a column of weights, it is that column of a table of points, or else 1.
        With several responses, a mapping by name, as `weights` may be too. For a complex response
        an interval's ends are complex: their real parts bound the real part.
        """
        return prediction.intervals(self, values, level, weights)

    def states(self, /, *values: Any, **named: Any) -> dict[str, Any]:
        """Each state of a system by its name, observed or not. It takes what `predict` does."""
        arrays = self.as_arrays(values, named)
        return {name: state_at(self, name, arrays)[0][()] for name in state_names(self.equation)}

    @property
    def fitted(self) -> Any:
        """The curve at each row that was given, as `predict` has it; NaN if `where` left it out.

        Replicates have a column each. For an implicit curve, the nearest points by variable.
        """
        return self._by_row.fitted

    @property
    def residuals(self) -> Any:
        """Observed less fitted, unweighted, and NaN at a gap. For an implicit curve, distances."""
        return self._by_row.residuals

    @lazy
    def _by_row(self) -> ByRow:
        from symfit.inference.rowwise import by_row

        return by_row(self, self.given() if self.given else None)

    def profile(self, level: float = 0.95) -> dict[str, Interval]:
        """Profile-likelihood intervals, which may be asymmetric or open-ended."""
        from symfit.inference.uncertainty.profile import profile

        return profile(self, level)

    def invert(self, value: Any, level: float = 0.95, response: str | None = None) -> Any:
        """A list of each x in the data's range at which the curve reaches `value`, with intervals.

        An array of samples gives `Unknowns`: the arrays `x`, `low`, `high` and `range`.
        `response` names one of several, or half of a complex one: "im", or "imag(Z)".
        """
        from symfit.inference.inversion.invert import invert, place_of

        part = parts_of(self)[place_of(self.equation, response)]
        if isinstance(value, list | tuple) or np.ndim(value):
            from symfit.inference.inversion.unknowns import unknowns

            return unknowns(part, value, level)
        return invert(part, value, level)

    def derive(self, formula: str, level: float = 0.95) -> Derived:
        """A formula of the parameters, with its error: "log(2)/k".

        It may use `curve(x)`, `slope(x)`, `area(a, b)`, `peak()` and `peak_x()`.
        """
        return last(self._derived(formula, level), formula)

    @property
    def derived(self) -> dict[str, Derived]:
        """The model's definitions that hold no variable."""
        return self._derived((), 0.95)

    @property
    def peaks(self) -> list[Peak]:
        """Each peak's area, centre, height, full width and share of the area, with their errors."""
        return peaks_of(self)

    @property
    def ranking(self) -> list[Candidate]:
        """The counts that `auto` tried, from the lowest BIC."""
        return list(self.estimate.ranking)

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
        return "; ".join(statements.as_lines(statements.faithful(self)))

    @property
    def source(self) -> str:
        """The generated module, with the fitted values in it."""
        from symfit.report.formulas.python_source import python_source

        return python_source(self)

    def emit(self, path: Path) -> None:
        """Write the generated module; or C, if the name ends in `.c`."""
        check_module_name(path)
        if is_c(path):
            from symfit.report.formulas.c_source import c_source

            source = c_source(self, stem_of(path))
        else:
            source = self.source
        with output_path(path, self.labels.paths) as draft:
            draft.write_text(source, "utf-8")

    def excel(self) -> str | dict[str, str]:
        """A cell formula with the variables in A2, B2, …; for several responses, one by name."""
        return cell_formula(self)

    def latex(self) -> str:
        from symfit.report.formulas.latex import of_statements

        return of_statements(statements.faithful(self))

    def findings(
        self,
        level: float = 0.95,
        predict: Any = None,
        invert: Sequence[float] | Mapping[str | None, Any] = (),
        profile: bool = False,
        derive: Sequence[str] | str = (),
        excel: bool = False,
        states: bool = False,
    ) -> Findings:
        points = [] if predict is None else [np.ravel(a) for a in self.as_arrays((predict,), {})]
        answers = predictions_at(self, points, predict, level)
        for name, values in (invert if isinstance(invert, Mapping) else {None: invert}).items():
            for value in np.atleast_1d(values):
                from symfit.inference.inversion.invert import place_of

                found, own = self.invert(value, level, name), answers[place_of(self.equation, name)]
                own.inversions.append((float(value), found))
        intervals = self.profile(level) if profile else None
        cells = self.excel() if excel else None
        derived, hidden = (
            self._derived(derive, level),
            hidden_states(self.equation) if states else (),
        )
        return Findings(level, points, answers, intervals, derived, cells, hidden)

    def report(self, **asked: Any) -> str:
        """The command's report. It takes what `findings` does."""
        return text.report(self, self.findings(**asked))

    def to_dict(self, **asked: Any) -> dict[str, Any]:
        """The command's JSON record. It takes what `findings` does."""
        return record.record(self, self.findings(**asked))

    def plot(
        self,
        path: Path | None = None,
        level: float = 0.95,
        predict: Any = None,
        states: bool = False,
        *,
        ax: Any = None,
        **look: Any,
    ) -> Any:
        """Draw the fit, and save it if given a path. Returns the Matplotlib figure.

        It takes `xscale` and `yscale` ("log" or "linear"), `xlabel`, `ylabel`, `title` and
        `overlay`. `ax` is axes to draw on, or a list with some for each panel. `states` adds a
        panel for each state that was not observed.
        """
        from symfit.report.plot import plot_fit
        from symfit.report.scenes.look import look_of

        return plot_fit(
            self, self.findings(level, predict, states=states), path, look_of(**look), ax
        )

    def write(self, path: Path, level: float = 0.95) -> None:
        """Write the rows with fitted value, residual and intervals, as CSV, Parquet or .xlsx."""
        from symfit.report.tables.rows import write_rows

        write_rows(self, path, level)

    def save(self, path: Path, **asked: Any) -> None:
        """Write the record of `to_dict`, with all that `symfit.load` needs in place of the rows."""
        from symfit.report.saved import write_one

        write_one(self, self.to_dict(**asked), path)

    def __str__(self) -> str:
        warnings = [line for each in self.warnings for line in layout.wrapped(each, "Warning: ")]
        return printable(layout.joined([[self.report()], warnings]))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.6g}" for name, value in self.params.items())
        return f"<Result {self.equation.text}: {self.status}, {values}>"

    def _repr_html_(self) -> str:
        from symfit.report.words import html

        return html.fit_html(self, self.findings())
