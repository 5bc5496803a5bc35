"""Find the best minimum with no start values, on rows that fit in the processor's cache.

Each round draws a few hundred starts, solves their linear parameters exactly, and iterates the
most promising. Later rounds also keep one of the best fits so far and draw one of its components
again, where the residuals are largest: that is how a sum of peaks is found one peak at a time.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine.calls import Effort
from symfit.engine.core import state
from symfit.engine.core.state import EXACT
from symfit.engine.outcome import Outcome, stacked
from symfit.formula.tree import evaluate
from symfit.solve.passes import ONE_STEP, residuals, solve, solve_each
from symfit.solve.problem import Problem
from symfit.solve.start.draws import Drawer
from symfit.solve.start.greedy import one_at_a_time
from symfit.solve.start.ratios import cross_multiplied
from symfit.solve.start.scales import grid_spacing, strong_frequencies

_SCOUT, _PURSUE = Effort(1e-2, 25, 0.05), Effort(1e-4, 300)
_MOST_ROUNDS, _KEPT = 40, 12
# Rounds end once they have cost this many rows times Gram entries, which takes about a second.
_BUDGET = 4e9


class Found(NamedTuple):
    fit: Outcome
    notes: tuple[str, ...] = ()


class _Search:
    def __init__(self, problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None) -> None:
        equation = problem.equation
        self.problem, self.chunk, self.roles = problem, chunk, problem.roles
        self.names, self.given, self.hints = equation.parameters, given, hints
        self.response = evaluate(equation.response, {equation.response_name: chunk.response})
        self.drawer = Drawer(equation, chunk, self.response, set(problem.names(problem.is_linear)))
        self.rng, self.data = self.drawer.rng, self.drawer.data
        self.minima: Outcome | None = None  # the lowest few that differ, in order
        self.agreeing, self.builds, self.spent = 0, 0, 0.0
        self.cost = (chunk.size + 8 * len(self.names)) * (len(self.names) + 4) ** 2
        self.runs = int(np.clip(6e5 / self.cost, 10, 48))
        self.signal = self.response - np.median(self.response)
        self.waving = [v for v in self.data if any(v in wave.names for wave in self.roles.waves)]
        self.spacings = {v: step for v in self.waving if (step := grid_spacing(self.data[v]))}
        self.spectrum = self.frequencies(self.signal)

    def frequencies(self, signal: Floats) -> dict[str, Floats]:
        likely = {}
        for variable in self.waving:
            found = strong_frequencies(self.data[variable], signal, 6)
            # Multiplied or modulated waves show sums and differences; a squared one, its double.
            a, b, c = (*found, 0.0, 0.0, 0.0)[:3]
            mixed = [f for f in ((a + b) / 2, abs(a - b) / 2, a / 2, abs(a - b), abs(a - c)) if f]
            hints = () if self.hints is None else self.hints
            likely[variable] = np.array([*hints, *found[:3], *mixed, *found[3:]])
        return likely

    def draw(self, count: int, kept: Floats, signal: Floats, spectrum: dict[str, Floats]) -> Floats:
        """Starts that keep the values of `kept` that are not NaN, and aim to explain `signal`."""
        power = np.convolve(signal / max(abs(signal).max(), 1e-300), np.ones(3))[1:-1] ** 2
        known = {name: value for name, value in zip(self.names, kept) if value == value}
        starts = self.drawer.draw(count, known, power + 0.4 * power.mean() + 1e-300, spectrum)
        lower, upper = self.problem.lower, self.problem.upper
        if np.isfinite(lower).any() or np.isfinite(upper).any():
            # What falls outside is put anywhere between two bounds, or mirrored in a single one.
            inside = starts.clip(lower, upper)
            anywhere = lower + (upper - lower) * self.rng.random(starts.shape)
            is_lost = (inside != starts) & np.isfinite(anywhere)
            starts = np.where(is_lost, anywhere, 2 * inside - starts)
        starts[:, self.problem.is_linear & ~self.problem.fixed] = 0.0
        return starts[np.isfinite(starts).all(axis=1)]

    def scout(self, starts: Floats, runs: int) -> Floats:
        """The starts worth iterating: the best by their error, and others for variety."""
        scored = solve_each(self.problem.only_linear, self.chunk, starts, ONE_STEP)
        self.spent += self.cost * len(starts)
        order = scored.sse.argsort()[: np.isfinite(scored.sse).sum()]
        chosen = [order[: runs // 3], self.rng.permutation(order[: max(len(order) // 2, runs)])]
        if len(self.roles.amplitudes) > 1:  # terms that cancel score well, but seldom lead anywhere
            signs = np.sign(scored.params[order][:, list(self.roles.amplitudes)])
            chosen.insert(1, order[(signs == signs[:, :1]).all(axis=1)][: runs // 2])
        return scored.params[list(dict.fromkeys(np.concatenate(chosen).tolist()))[:runs]]

    def iterate(self, starts: Floats) -> bool:
        """Run each start to its minimum; say whether one is clearly better than the best so far."""
        found = solve_each(self.problem, self.chunk, starts, _SCOUT)
        leaders = found.sse.argsort()[: 3 + len(starts) // 8]
        pursued = solve_each(self.problem, self.chunk, found.params[leaders], _PURSUE)
        self.spent += 1.5 * self.cost * (np.nansum(found.steps) + np.nansum(pursued.steps))
        found[leaders] = pursued
        found, old = found[np.isfinite(found.sse)], self.minima
        if not len(found.sse):
            return False
        if old is not None:
            found = stacked([old, found])
        if not (is_alias := self.is_alias(found)).all():
            found = found[~is_alias]
        least, noise = found.sse.min(), EXACT * found.sst[0]
        # Of fits with one error keep the first that is sound.
        levels = np.round(np.log((found.sse + noise + 1e-300) / (least + noise + 1e-300)), 6)
        order = np.lexsort((~found.is_sound, levels))
        order = order[np.diff(levels[order], prepend=-1.0) > 1e-4 * (levels[order] > 0)]
        is_firm = self.is_firm(found[order])
        self.minima = found[order[(np.arange(len(order)) < _KEPT) | (is_firm.cumsum() == is_firm)]]
        is_better = old is None or bool(least < old.sse[0] * (1 - 1e-4) - noise)
        agreeing = int((levels < 1e-4).sum())
        self.agreeing = agreeing if is_better else self.agreeing + agreeing - 1
        return is_better

    def is_firm(self, fits: Outcome) -> Any:
        return fits.is_sound & (fits.inflation < 1e10)

    def is_alias(self, fits: Outcome) -> Any:
        """Whether a wave turns over half way between even rows, so that a slower one would do."""
        found = np.zeros(len(fits.sse), dtype=bool)
        for name, spacing in self.spacings.items():
            values = dict(zip(self.names, fits.params.T)) | {v: x[0] for v, x in self.data.items()}
            values[name] = self.data[name].min() + np.array([[0.0], [spacing]])
            for wave in self.roles.waves:
                angles = evaluate(wave, values) + np.zeros((2, 1))
                found |= abs(angles[1] - angles[0]) > 1.000001 * np.pi
        return found

    def repairs(self, fit: Outcome) -> list[Floats]:
        """Starts from a fit with one component drawn again, for each; and with random gaps."""
        shapes = np.flatnonzero(self.problem.is_shape)
        components = [list(component) for component in self.roles.components]
        gaps = components[:] if len(components) > 1 else []
        if len(components) > 4:  # only those that the fit would miss least
            firmness = np.nan_to_num(abs(fit.params) / fit.stderr) * self.problem.is_linear
            gaps = sorted(gaps, key=lambda members: firmness[members].max())[:3]
        if len(components) > 2:
            first, second = self.rng.choice(len(components), 2, replace=False)
            gaps.append(components[first] + components[second])
        if len(shapes) > 2:
            gaps.append(list(self.rng.choice(shapes, self.rng.integers(1, len(shapes)), False)))
        signal = np.nan_to_num(residuals(self.problem, fit, self.chunk))
        spectrum = self.frequencies(signal) if gaps and self.rng.random() < 0.75 else self.spectrum
        starts = []
        for gap in gaps:
            kept = fit.params.copy()
            kept[gap] = self.problem.start[gap]
            drawn = self.draw(6 * self.runs + 32, kept, signal, spectrum)
            starts += [self.scout(drawn, self.runs // 2)] if self.spent < _BUDGET else []
        return starts

    def afresh(self, count: int, kept: Floats) -> Floats:
        return self.scout(self.draw(count, kept, self.signal, self.spectrum), self.runs)

    def built_up(self) -> list[Floats]:
        """For three or more like terms; as peaks or as dips, whichever the data lean to first."""
        if max(map(len, self.roles.twins), default=0) < 3:
            return []
        self.builds += 1
        self.spent += 100 * self.cost
        sign = np.copysign(1.0, (self.signal**3).sum()) * (-1 if self.builds % 3 == 2 else 1)

        def draw(count: int, kept: Floats, signal: Floats) -> Floats:
            return self.draw(count, kept, signal, self.frequencies(signal))

        return one_at_a_time(self.problem, self.chunk, draw, sign)

    def patience(self) -> int:
        """How many rounds without progress end the search. A doubtful fit earns more."""
        if self.minima is None:
            return 5
        best, parts = self.minima[0], len(self.roles.components)
        if best.is_sound and best.is_exact:
            return 0
        shapes = self.problem.is_shape.sum()
        if not best.is_sound or best.is_flat:
            return 3 + 2 * parts
        if best.has_structure and (parts > 1 or self.agreeing < 6 or self.waving):
            return 3 + 2 * parts
        if parts > 1 or self.agreeing < 3:
            return 3
        return int(shapes > 2 and (self.agreeing < 5 or best.has_structure))

    def run(self) -> Found | None:
        problem, idle = self.problem, 0
        starts = [self.afresh(8 * self.runs + 64, self.given)]
        if not np.isnan(self.given[problem.is_shape]).all():
            starts.append(self.afresh(8 * self.runs + 64, problem.start))
        starts += cross_multiplied(problem, self.data, self.response)
        self.iterate(np.vstack(starts + self.built_up()))
        for _ in range(_MOST_ROUNDS):
            if idle >= self.patience() or self.spent > _BUDGET:
                break
            starts = [self.afresh(16 * self.runs + 64, problem.start), *self.built_up()]
            if self.minima is not None:
                count = len(self.minima.sse)
                starts += self.repairs(self.minima[int(self.rng.integers(count)) * (idle % 2)])
            idle = 0 if self.iterate(np.vstack(starts)) else idle + 1
        return None if self.minima is None else self.choose(self.minima)

    def choose(self, minima: Outcome) -> Found:
        """The lowest, unless that is two like terms merging, which no one means."""
        best, firm = minima[0], minima[self.is_firm(minima)]
        if self.is_firm(best) or not len(firm.sse) or firm.sse[0] > 2 * best.sse:
            return Found(best)
        for twins in self.roles.twins:
            for members in zip(*twins):
                modest = abs(firm.params[0, list(members)]).max()
                is_cancelling = (abs(best.params[list(members)]) > 30 * modest).sum() > 1
                if members[0] in self.roles.amplitudes and is_cancelling:
                    note = (
                        f"The error falls to {best.sse:.4g} only as two terms merge with huge "
                        "opposite amplitudes, which is no minimum. The formula may lack a term."
                    )
                    return Found(firm[0], (note,))
        return Found(best)


def _without_spikes(chunk: Chunk) -> Chunk:
    """Drop rows far from the running median, since least squares would chase them."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(chunk.response, 3, "reflect"), 7)
    deviation = abs(chunk.response - np.median(windows, axis=1))
    roughness = np.quantile(abs(np.diff(chunk.response, prepend=chunk.response[0])), 0.6)
    return chunk.take(deviation <= 5 * roughness)


def search(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Found | None:
    """The best fit to rows in order of their first variable, or None if no start is finite.

    `given` holds the start values that the user gave, and `hints` any frequencies to try.
    """
    with np.errstate(all="ignore"):
        if not problem.plain.is_shape.any():
            linear = problem.plain if problem.noise.likelihood else problem
            fit = solve(linear, chunk, problem.zero_start, _PURSUE)
            return None if fit.status == state.NOT_FINITE else Found(fit)
        found = _Search(problem.plain, chunk, given, hints).run()
        if found is None or not problem.noise.loss:
            return found
        calm = _without_spikes(chunk)
        is_different = problem.free_count < calm.size < chunk.size
        other = _Search(problem.plain, calm, given, hints).run() if is_different else None
        fits = [solve(problem, chunk, each.fit.params, _PURSUE) for each in (found, other) if each]
        return Found(min(fits, key=lambda fit: typical_residual(problem, fit, chunk)))


def typical_residual(problem: Problem, fit: Outcome, chunk: Chunk) -> float:
    """What tells robust minima apart. Huber's loss itself is lowest on a spike through an outlier
    that is large enough."""
    return float(np.nan_to_num(np.median(abs(residuals(problem, fit, chunk))), nan=np.inf))
