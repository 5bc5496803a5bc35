"""Choose the degree of `poly(x, auto)` and the number of `peaks(…, auto)`, by BIC.

Each count is fitted as a roomier model with its last terms held at zero, so that one compiled pass
serves several counts.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, NamedTuple

from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import Rows
from symfit.errors import SymfitError, option
from symfit.formula.language.counts import (
    MOST,
    Counts,
    check_names,
    open_families,
    own_names,
    refuse_auto,
    with_counts,
)
from symfit.formula.language.parse import normal_name
from symfit.inference.choice.ranking import criteria
from symfit.inference.estimate import Candidate, Estimate, estimate_of
from symfit.inference.fitted import Fitted
from symfit.noise import Noise
from symfit.solve.options import make_problem, start_values
from symfit.solve.single import fit_rows

# The models that are compiled: with a degree up to one of these, alone and beside peaks, and with
# up to so many peaks.
_DEGREES, _BASELINE_DEGREES, _PEAKS = (12, MOST.degree), (5, 12, MOST.degree), (6, 16, MOST.peaks)
# So many counts past the best end the search. An odd or an even curve gains only at every other
# degree, and those of a linear model are cheap. Peaks get the second figure while the residuals
# have a pattern, since the missing ones then pass for noise.
_MORE_DEGREES, _MORE_LINEAR_DEGREES, _MORE_PEAKS = 2, 6, (1, 3)
# Beside peaks the search begins with this degree, at which few of them stand in for the baseline.
_FIRST_BASELINE = 2
# Noise passes for a peak with at most this chance. Searching all places and widths is like making
# so many independent tries for each row.
_FALSE_ALARM, _TRIES_A_ROW = 0.004, 2
# BIC favours a model that nearly passes through each row. So parameters may use this share of the
# rows; or of a few rows, all but one, up to the second figure.
_USABLE_SHARE, _FEW_PARAMETERS = 0.5, 4


class Settings(NamedTuple):
    """What the user gave, by parameter."""

    start: Mapping[str, Any]
    fix: Mapping[str, Any]
    bounds: Mapping[str, Any]

    def without(self, names: set[str]) -> Settings:
        return Settings(
            *({n: v for n, v in given.items() if normal_name(n) not in names} for given in self)
        )


class Choice(NamedTuple):
    reading: Reading  # with the chosen equation
    settings: Settings  # that concern it
    values: dict[str, float]  # of its fit
    ranking: tuple[Candidate, ...]
    notes: tuple[str, ...]

    def noted_in(self, estimate: Estimate) -> Estimate:
        solution = estimate.solution._replace(notes=(*self.notes, *estimate.solution.notes))
        return estimate._replace(solution=solution, ranking=self.ranking)


class _Chooser:
    def __init__(self, rows: Rows, noise: Noise, settings: Settings, threads: Any) -> None:
        self.rows, self.noise, self.settings, self.threads = rows, noise, settings, threads
        self.equation = rows.reading.binding.equation
        shapes = [family.shape for family in open_families(self.equation.text)]
        self.has_degree, self.has_peaks = "poly" in shapes, shapes != ["poly"]
        self.fits: dict[Counts, Fitted] = {}

    def names(self, counts: Counts) -> set[str]:
        return own_names(self.equation.text, counts)

    def settings_for(self, counts: Counts) -> Settings:
        return self.settings.without(self.names(MOST) - self.names(counts))

    def has_room(self, counts: Counts) -> bool:
        first, fit = next(iter(self.fits.items()))
        wanted = fit.problem.free_count + len(self.names(counts)) - len(self.names(first))
        is_allowed = counts.degree <= MOST.degree and counts.peaks <= MOST.peaks
        return is_allowed and wanted <= max(_USABLE_SHARE * fit.n, min(fit.n - 1, _FEW_PARAMETERS))

    def fit(self, counts: Counts, near: Counts | None = None) -> None:
        """The fit at the counts `near` gives the starts, where the user has given none."""
        degrees = _BASELINE_DEGREES if self.has_peaks else _DEGREES
        room = Counts(*(each[bisect_left(each, n)] for n, each in zip(counts, (degrees, _PEAKS))))
        equation, _ = with_counts(self.equation, room)
        start, fix, bounds = self.settings_for(counts)
        spare = {n: float(n.startswith("fwhm")) for n in self.names(room) - self.names(counts)}
        problem = make_problem(equation, self.noise, {**fix, **spare}, bounds, self.threads)
        if near and near.peaks and not start:
            known = dict.fromkeys(self.names(counts), 0.0) | self.fits[near].params
            unset = self.names(MOST) - self.names(Counts(counts.degree, near.peaks))
            start = {name: value for name, value in known.items() if name not in unset}
        solution = fit_rows(problem, self.rows, start_values(problem, start))
        self.fits[counts] = Fitted(estimate_of(problem, self.rows, solution), self.rows)

    def bic(self, counts: Counts) -> float:
        """A parameter that has ended at a bound was still free, and counts."""
        fit = self.fits[counts]
        return criteria(fit).bic + (fit.problem.free_count - fit.n + fit.dof) * math.log(fit.n)

    def stands_out(self, counts: Counts) -> bool:
        """Whether each peak explains more than the best that a search would find in noise."""
        if not counts.peaks:
            return True
        fit = self.fits[counts].outcome
        least = self.noise.quantile(1 - _FALSE_ALARM / (_TRIES_A_ROW * fit.rows), fit.dof) ** 2
        return all(
            other.outcome.objective - fit.objective > (counts.peaks - peaks) * least * fit.variance
            for (degree, peaks), other in self.fits.items()
            if degree == counts.degree and peaks < counts.peaks
        )

    def best(self, must_converge: bool = False) -> Counts:
        def rank(counts: Counts) -> tuple[bool, bool, float]:
            is_unsound = must_converge and self.fits[counts].status != "converged"
            return not self.stands_out(counts), is_unsound, self.bic(counts)

        return min(self.fits, key=rank)

    def add_peaks(self, counts: Counts) -> None:
        while self.has_peaks and self.has_room(more := counts._replace(peaks=counts.peaks + 1)):
            fit, idle = self.fits[counts].outcome, counts.peaks - self.best().peaks
            if fit.is_exact or idle >= _MORE_PEAKS[bool(fit.has_structure)]:
                break
            self.fit(more, counts)
            counts = more

    def try_degree(self, degree: int) -> None:
        """With as many peaks as the best so far, and then with others if that is promising."""
        near = self.best()
        self.fit(counts := Counts(degree, near.peaks), near)
        fewer = counts
        while fewer.peaks > next(iter(self.fits)).peaks and (
            self.best() == fewer or self.fits[fewer].outcome.is_weak
        ):
            self.fit(fewer := Counts(degree, fewer.peaks - 1))
        if self.best() == counts:
            self.add_peaks(counts)

    def run(self) -> None:
        try:
            self.fit(first := Counts(0, 0))
        except SymfitError:  # with no baseline, as under counts or a logarithm, a peak is a must
            self.fit(first := Counts(0, int(self.has_peaks)))
        if self.has_degree and self.has_peaks and self.has_room(Counts(_FIRST_BASELINE, 1)):
            self.fit(first := first._replace(degree=_FIRST_BASELINE))
        self.add_peaks(first)
        for degree in range(MOST.degree + 1 if self.has_degree else 0):
            fit = self.fits[best := self.best()]
            more = _MORE_LINEAR_DEGREES if fit.problem.is_centred else _MORE_DEGREES
            if degree > best.degree + (0 if fit.outcome.is_exact else more):
                break
            if (counts := Counts(degree, best.peaks)) not in self.fits and self.has_room(counts):
                self.try_degree(degree)

    def candidate(self, counts: Counts, chosen: Counts) -> Candidate:
        fit = self.fits[counts]
        return Candidate(
            counts.degree if self.has_degree else None,
            counts.peaks if self.has_peaks else None,
            fit.problem.free_count,
            fit.sse,
            self.bic(counts),
            fit.status,
            self.stands_out(counts),
            counts == chosen,
        )

    def choice(self) -> Choice:
        chosen, lowest = self.best(must_converge=True), self.best()
        notes = []
        if self.has_peaks and not lowest.peaks:
            notes.append("No peak stands out from the noise.")
        if lowest != chosen:
            notes.append("A count with a lower BIC was passed over, as its fit did not converge.")
        if chosen.degree == MOST.degree or chosen.peaks == MOST.peaks:
            notes.append("auto stopped at the largest count allowed. The data may ask for more.")
        equation, held = with_counts(self.equation, chosen)
        reading, settings = self.rows.reading, self.settings_for(chosen)
        values = {n: v for n, v in self.fits[chosen].params.items() if n in equation.parameters}
        return Choice(
            reading._replace(binding=reading.binding._replace(equation=equation)),
            settings._replace(fix={**settings.fix, **held}),
            values | held,
            tuple(self.candidate(counts, chosen) for counts in sorted(self.fits, key=self.bic)),
            tuple(notes),
        )


def choose_counts(rows: Rows, noise: Noise, settings: Settings, threads: Any) -> Choice:
    if noise.loss:
        refuse_auto(
            f"ranks by BIC, which a fit with {option('robust')} does not have",
            f"leave out {option('robust')}",
        )
    if noise.is_fixed_point:
        refuse_auto("ranks by BIC, which a fit with weights of the fitted value does not have")
    check_names(rows.reading.binding.equation)
    chooser = _Chooser(rows, noise, settings, threads)
    chooser.run()
    return chooser.choice()
