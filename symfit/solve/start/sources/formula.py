"""Starts for any formula, drawn from its structure.

Each round draws a few hundred starts, solves their linear parameters exactly, and iterates the
most promising. Later rounds also keep one of the best fits so far and draw one of its components
again, where the residuals are largest: that is how a sum of peaks is found one peak at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import tasks
from symfit.engine.calls import Effort
from symfit.engine.core.state import EXACT
from symfit.engine.outcome import Outcome
from symfit.errors import option
from symfit.solve.passes import ONE_STEP, residuals, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.checks.digits import is_flattered, real_error
from symfit.solve.start.draws.limits import within_bounds
from symfit.solve.start.draws.responses import Drawers, signal_of
from symfit.solve.start.draws.scales import grid_spacing, strong_frequencies, turns_too_fast
from symfit.solve.start.draws.sites import emphasis_on
from symfit.solve.start.runs import by_error
from symfit.solve.start.search import PURSUE, Found, Minima, Source, is_firm
from symfit.solve.start.sources.greedy import one_at_a_time
from symfit.solve.start.sources.ratios import cross_multiplied

# The counts and shares here are tuned choices: more of each misses fewer minima, and takes longer.

# Rounds end after so many, or once they have cost this many rows times Gram entries, which takes
# about a second.
_MOST_ROUNDS, _BUDGET = 40, 4e9
# A pass costs as if each parameter added so many rows, and the Gram matrix had so many more lines.
_ROWS_A_PARAMETER, _EXTRA_LINES = 8, 4
# What a step of an iteration and a start built term by term are charged, in passes.
_STEP_COST, _BUILD_COST = 1.5, 100
# A set of runs is as many as make one pass each for this cost, within these limits.
_RUNS_COST, _FEWEST_RUNS, _MOST_RUNS = 6e5, 10, 48
# Draws for each run, and draws besides: in the first round, in later ones, and in a repair.
_FIRST_DRAWS, _LATER_DRAWS, _REPAIR_DRAWS = (8, 64), (16, 64), (6, 32)
_TREND_DRAWS = 8  # any finite one serves, since its terms are held at zero
# One run in so many goes to the best draws, and up to one in so many to those of like signs. The
# rest are picked at random from the better half.
_BEST_ONE_IN, _LIKE_SIGNS_ONE_IN = 3, 2
# Every run gets a few rough steps. So many leaders, and one more in so many runs, go to the end.
_SCOUT = Effort(1e-2, 25, 0.05)
_LEADERS, _LEADER_ONE_IN = 3, 8

# Peaks taken from a periodogram. A repair takes them from the residuals this often, else the data.
_PEAKS, _FROM_RESIDUALS = 6, 0.75
# A fit of more components than the first figure has only the second, its weakest, repaired.
_MANY_COMPONENTS, _WEAKEST = 4, 3
# A round has several repairs, so that so many of them share one set of runs.
_REPAIRS_A_SET = 2
# So many like terms are also built up one at a time. Builds take these signs in turn, against the
# way that the data lean.
_MANY_TWINS, _BUILD_SIGNS = 3, (1, -1, 1)

# A firm fit is preferred, at up to this many times the error, to one with two amplitudes this many
# times its own.
_FIRM_ALLOWANCE, _HUGE = 2, 30

# Idle rounds that end the search: with no finite fit yet, as a rule, and for each component besides
# if the fit is doubtful.
_EMPTY_PATIENCE, _PATIENCE, _PATIENCE_A_PART = 6, 3, 2
# Runs that must agree to settle a fit of one component: any such fit, one with more than a few
# shape parameters, and one whose residuals have a pattern.
_AGREED, _AGREED_ON_SHAPES, _AGREED_ON_PATTERN, _FEW_SHAPES = 3, 5, 6, 2


class FromFormula(Source):
    def __init__(
        self, problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None, known: Floats
    ) -> None:
        """`known` has a row for each start that others have found."""
        super().__init__(problem, chunk)
        equation, self.roles, self.known = problem.equation, problem.roles, known
        self.names, self.given, self.hints = equation.parameters, given, hints
        self.response = equation.observed(chunk.variables, chunk.response)
        self.drawer = Drawers(equation, chunk, self.response, set(problem.names(problem.is_linear)))
        self.rng, self.data = self.drawer.rng, dict(zip(equation.columns, chunk.variables))
        self.lowest = np.inf  # of the errors whose rounding has been looked at
        self.is_rounded = False  # whether rounding has been seen to matter to a leader's error
        self.builds, self.spent = 0, 0.0
        size = len(self.names)
        self.cost = (chunk.size + _ROWS_A_PARAMETER * size) * (size + _EXTRA_LINES) ** 2
        self.runs = int(np.clip(_RUNS_COST / self.cost, _FEWEST_RUNS, _MOST_RUNS))
        self.signal = signal_of(equation, chunk, self.response)
        self.waving = [v for v in self.data if any(v in wave.names for wave in self.roles.waves)]
        self.spacings = {v: step for v in self.waving if (step := grid_spacing(self.data[v]))}
        if self.roles.has_trend and self.roles.is_placed:
            self.signal = self.above_trend()
        self.spectrum = self.frequencies(self.signal)

    def above_trend(self) -> Floats:
        """The signal less the baseline's fit, since a steep one draws every peak to its ends."""
        problem = self.problem
        is_amplitude = np.isin(np.arange(len(self.names)), list(self.roles.amplitudes))
        starts = self.draw(_TREND_DRAWS, problem.start, self.signal, {})
        trends = solve_each(problem.only_linear.holding(is_amplitude), self.chunk, starts, ONE_STEP)
        if not len(trends := trends[np.isfinite(trends.sse)]):
            return self.signal
        left = residuals(problem, trends[0], self.chunk)
        return signal_of(problem.equation, self.chunk, left) if left.any() else self.signal

    def frequencies(self, signal: Floats) -> dict[str, Floats]:
        likely = {}
        for variable in self.waving:
            found = strong_frequencies(self.data[variable], signal, _PEAKS)
            # Multiplied or modulated waves show sums and differences; a squared one, its double.
            a, b, c = (*found, 0.0, 0.0, 0.0)[:3]
            mixed = [f for f in ((a + b) / 2, abs(a - b) / 2, a / 2, abs(a - b), abs(a - c)) if f]
            hints = () if self.hints is None else self.hints
            likely[variable] = np.array([*hints, *found[:3], *mixed, *found[3:]])
        return likely

    def draw_count(self, a_run: int, besides: int) -> int:
        return a_run * self.runs + besides

    def draw(self, count: int, kept: Floats, signal: Floats, spectrum: dict[str, Floats]) -> Floats:
        """Starts that keep the values of `kept` that are not NaN, and aim to explain `signal`."""
        known = {name: value for name, value in zip(self.names, kept) if value == value}
        starts = self.drawer.draw(count, known, emphasis_on(signal), spectrum)
        starts = within_bounds(self.problem, starts, self.rng)
        starts[:, self.problem.is_linear & ~self.problem.fixed] = 0.0
        return starts[np.isfinite(starts).all(axis=1)]

    def scout(self, starts: Floats, runs: int) -> Floats:
        """The starts worth iterating: the best by their error, and others for variety."""
        scored = solve_each(self.problem.only_linear, self.chunk, starts, ONE_STEP)
        self.spent += self.cost * len(starts)
        order = by_error(scored.sse)
        better_half = order[: max(len(order) // 2, runs)]
        chosen = [order[: runs // _BEST_ONE_IN], self.rng.permutation(better_half)]
        if len(self.roles.amplitudes) > 1:  # terms that cancel score well, but seldom lead anywhere
            signs = np.sign(scored.params[order][:, list(self.roles.amplitudes)])
            like_signs = order[(signs == signs[:, :1]).all(axis=1)]
            chosen.insert(1, like_signs[: runs // _LIKE_SIGNS_ONE_IN])
        return scored.params[list(dict.fromkeys(np.concatenate(chosen).tolist()))[:runs]]

    def descend(self, starts: Floats, effort: Effort) -> Outcome:
        """Once rounding matters, each error is the most that it could be without."""
        fits = solve_each(self.problem, self.chunk, starts, effort)
        self.spent += _STEP_COST * self.cost * np.nansum(fits.steps)
        if self.is_rounded and len(fits):
            real = real_error(self.problem, self.chunk, fits)
            fits.mark(tasks.IS_EXACT, fits.is_exact & (real <= EXACT * fits.sst))
            fits.sse = np.where(is_flattered(fits, real), real, fits.sse)
        fits.sse = fits.sse * self.problem.handicap(fits)
        return fits

    def ends_of(self, starts: Floats) -> Outcome:
        """Where the starts lead, of those that stay finite."""
        found = self.descend(starts, _SCOUT)
        leaders = found.sse.argsort()[: _LEADERS + len(starts) // _LEADER_ONE_IN]
        found[leaders] = self.descend(found.params[leaders], PURSUE)
        found = found[np.isfinite(found.sse)]
        if self.is_rounded or not len(found):
            return found
        best = found[np.lexsort((found.sse, self.is_alias(found)))[:1]]
        if best.sse[0] < self.lowest:
            self.lowest = best.sse[0]
            self.is_rounded = is_flattered(best, real_error(self.problem, self.chunk, best))[0]
        return self.ends_of(starts) if self.is_rounded else found

    def admitted(self, fits: Outcome) -> Outcome:
        is_alias = self.is_alias(fits)
        is_void = (fits.sse > fits.sst) & self.is_rounded  # its rounding exceeds the data
        return fits if (is_alias | is_void).all() else fits[~is_alias]

    def is_alias(self, fits: Outcome) -> Any:
        """Whether a wave turns over half way between even rows, so that a slower one would do."""
        found = np.zeros(len(fits.sse), dtype=bool)
        for name, spacing in self.spacings.items():
            values = dict(zip(self.names, fits.params.T)) | {v: x[0] for v, x in self.data.items()}
            values[name] = self.data[name].min() + np.array([[0.0], [spacing]])
            found |= turns_too_fast(self.roles.waves, values)
        return found

    def repairs(self, fit: Outcome) -> list[Floats]:
        """Starts from a fit with one component drawn again, for each; and with random gaps."""
        shapes = np.flatnonzero(self.problem.is_shape)
        components = [list(component) for component in self.roles.components]
        gaps = components[:] if len(components) > 1 else []
        if len(components) > _MANY_COMPONENTS:  # only those that the fit would miss least
            firmness = np.nan_to_num(abs(fit.params) / fit.stderr) * self.problem.is_linear
            gaps = sorted(gaps, key=lambda members: firmness[members].max())[:_WEAKEST]
        if len(components) > 2:
            first, second = self.rng.choice(len(components), 2, replace=False)
            gaps.append(components[first] + components[second])
        if len(shapes) > 2:
            gaps.append(list(self.rng.choice(shapes, self.rng.integers(1, len(shapes)), False)))
        signal = np.nan_to_num(residuals(self.problem, fit, self.chunk))
        spectrum = self.spectrum
        if gaps and self.rng.random() < _FROM_RESIDUALS:
            spectrum = self.frequencies(signal)
        starts = []
        for gap in gaps:
            kept = fit.params.copy()
            kept[gap] = self.problem.start[gap]
            drawn = self.draw(self.draw_count(*_REPAIR_DRAWS), kept, signal, spectrum)
            if self.spent < _BUDGET:
                starts.append(self.scout(drawn, self.runs // _REPAIRS_A_SET))
        return starts

    def afresh(self, count: int, kept: Floats) -> Floats:
        return self.scout(self.draw(count, kept, self.signal, self.spectrum), self.runs)

    def built_up(self) -> list[Floats]:
        """For many like terms; as peaks or as dips, whichever the data lean to first."""
        if (
            max(map(len, self.roles.twins), default=0) < _MANY_TWINS
            or self.problem.equation.selector
        ):
            return []
        turn = _BUILD_SIGNS[self.builds % len(_BUILD_SIGNS)]
        self.builds += 1
        self.spent += _BUILD_COST * self.cost
        sign = np.copysign(1.0, (self.signal**3).sum()) * turn

        def draw(count: int, kept: Floats, signal: Floats) -> Floats:
            return self.draw(count, kept, signal, self.frequencies(signal))

        return one_at_a_time(self.problem, self.chunk, draw, sign)

    def patience(self, minima: Minima) -> int:
        """A doubtful fit earns more."""
        if self.spent > _BUDGET:
            return 0
        if not minima:
            return _EMPTY_PATIENCE
        best, parts, agreeing = minima.best, len(self.roles.components), minima.agreeing_runs
        if best.is_sound and best.is_exact:
            return 0
        shapes = self.problem.is_shape.sum()
        if not best.is_sound or best.is_flat:
            return _PATIENCE + _PATIENCE_A_PART * parts
        if best.has_structure and (parts > 1 or agreeing < _AGREED_ON_PATTERN or self.waving):
            return _PATIENCE + _PATIENCE_A_PART * parts
        if parts > 1 or agreeing < _AGREED:
            return _PATIENCE
        return int(shapes > _FEW_SHAPES and (agreeing < _AGREED_ON_SHAPES or best.has_structure))

    def proposals(self, minima: Minima) -> Iterator[Floats]:
        problem = self.problem
        starts = [self.known, self.afresh(self.draw_count(*_FIRST_DRAWS), self.given)]
        if not np.isnan(self.given[problem.is_shape]).all():
            starts.append(self.afresh(self.draw_count(*_FIRST_DRAWS), problem.start))
        starts += cross_multiplied(problem, self.data, self.response)
        yield np.vstack(starts + self.built_up())
        for _ in range(_MOST_ROUNDS):
            starts = [self.afresh(self.draw_count(*_LATER_DRAWS), problem.start), *self.built_up()]
            if minima:
                other = int(self.rng.integers(len(minima.fits)))
                starts += self.repairs(minima.fits[other if minima.idle % 2 else 0])
            yield np.vstack(starts)

    def choose(self, minima: Minima) -> Found:
        found = self.firmest(minima.fits)
        return found._replace(notes=found.notes + self.name_lower(found.fit, minima.fits))

    def name_lower(self, chosen: Outcome, minima: Outcome) -> tuple[str, ...]:
        """A minimum that lost only by its signs."""
        problem = self.problem
        is_lower = minima.objective < chosen.objective * (1 - self.distinct)
        lower = minima[
            is_lower & minima.is_sound & (problem.handicap(minima) > problem.handicap(chosen))
        ]
        if not len(lower):
            return ()
        other = lower[lower.objective.argmin()]
        values = ", ".join(f"{name}={value:.4g}" for name, value in zip(self.names, other.params))
        return (
            f"The error is {1 - other.objective / chosen.objective:.1%} lower at {values}. The fit "
            f"with positive values was preferred; to get the other, give it as {option('start')}.",
        )

    def firmest(self, minima: Outcome) -> Found:
        """The lowest, unless that is two like terms merging, which no one means."""
        best, firm = minima[0], minima[is_firm(minima)]
        if is_firm(best) or not len(firm.sse) or firm.sse[0] > _FIRM_ALLOWANCE * best.sse:
            return Found(best)
        for twins in self.roles.twins:
            for members in zip(*twins):
                modest = abs(firm.params[0, list(members)]).max()
                is_cancelling = (abs(best.params[list(members)]) > _HUGE * modest).sum() > 1
                if members[0] in self.roles.amplitudes and is_cancelling:
                    note = (
                        f"The error falls to {best.sse:.4g} only as two terms merge with huge "
                        "opposite amplitudes, which is no minimum. The formula may lack a term."
                    )
                    return Found(firm[0], (note,))
        return Found(best)
