"""Find the best minimum with no start values, on rows that fit in the processor's cache.

Each round draws a few hundred starts, solves their linear parameters exactly, and iterates the
most promising. Later rounds also keep the best fit so far and draw one of its components again,
where the residuals are largest: that is how a sum of peaks is found one peak at a time.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from symfit.data.chunk import Chunk
from symfit.data.table import Floats
from symfit.engine import layout as at
from symfit.formula.tree import evaluate
from symfit.solve.draws import Drawer
from symfit.solve.outcome import Outcome
from symfit.solve.passes import residuals, solve
from symfit.solve.problem import ONE_STEP, Effort, Problem
from symfit.solve.roles import Roles, roles_of
from symfit.solve.scales import strong_frequencies

_SCOUT, _PURSUE = Effort(1e-2, 25, 0.05), Effort(1e-4, 300)
_MOST_ROUNDS = 16
# Rounds end once they have cost this many rows times Gram entries, which takes about a second.
_BUDGET = 4e9


def roles(problem: Problem) -> Roles:
    return roles_of(problem.equation, tuple(problem.kernel.blueprint.is_linear))


def is_same(a: Any, b: Any, total: Any) -> Any:
    """Whether two errors are those of equally good fits, given the response's own sum of squares."""
    return abs(a - b) <= 1e-7 * np.minimum(a, b) + 1e-20 * total


class _Search:
    def __init__(self, problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None) -> None:
        self.problem, self.chunk, self.roles = problem, chunk, roles(problem)
        equation = problem.equation
        self.names = equation.parameters
        self.response = evaluate(equation.response, {equation.response_name: chunk.response})
        self.drawer = Drawer(equation, chunk, self.response, seed=1)
        self.drawer.linear = set(problem.names(problem.is_linear))
        self.given, self.hints, self.rng = given, hints, self.drawer.rng
        self.best: Outcome | None = None
        self.agreeing, self.spent = 0, 0.0
        self.cost = (chunk.size + 8 * len(self.names)) * (len(self.names) + 4) ** 2
        self.unexplained = self.response - np.median(self.response)
        self.waving = {name for wave in self.roles.waves for name in wave.names} & set(
            equation.variables
        )
        self.spectrum = {v: self.peaks(v, self.unexplained) for v in self.waving}

    def peaks(self, variable: str, signal: Floats) -> Floats:
        found = strong_frequencies(self.drawer.data[variable], signal, 6)
        # A product of waves shows their sum and difference; a squared wave, twice its frequency.
        a, b = (*found, 0.0, 0.0)[:2]
        mixed = [value for value in ((a + b) / 2, abs(a - b) / 2, a / 2, abs(a - b)) if value]
        return np.array(
            [*(() if self.hints is None else self.hints), *found[:3], *mixed, *found[3:]]
        )

    def draw(self, count: int, kept: Floats, is_repair: bool) -> Floats:
        """Starts that keep the values of `kept` that are not NaN."""
        problem, signal = self.problem, self.unexplained
        if not is_repair:
            signal = self.response - np.median(self.response)
        power = np.convolve(signal / max(abs(signal).max(), 1e-300), np.ones(3), "full")[1:-1] ** 2
        self.drawer.frequencies = self.spectrum
        if is_repair and self.rng.random() < 0.75:
            self.drawer.frequencies = {v: self.peaks(v, signal) for v in self.waving}
        known = {name: value for name, value in zip(self.names, kept) if value == value}
        starts = self.drawer.draw(count, known, power + 0.4 * power.mean() + 1e-300)
        # What falls outside its bounds is mirrored, or else put anywhere between them.
        lower, upper = problem.lower, problem.upper
        if np.isfinite(lower).any() or np.isfinite(upper).any():
            mirrored = np.where(
                starts < lower,
                2 * lower - starts,
                np.where(starts > upper, 2 * upper - starts, starts),
            )
            anywhere = lower + (upper - lower) * self.rng.random(starts.shape)
            is_lost = ((starts < lower) | (starts > upper)) & np.isfinite(anywhere)
            starts = np.where(is_lost, anywhere, mirrored)
        starts[:, problem.is_linear & ~problem.fixed] = 0.0
        return starts[np.isfinite(starts).all(axis=1)]

    def scout(self, starts: Floats, runs: int) -> Floats:
        """The starts worth iterating: the best half by their error, and others for variety."""
        scored = solve(self.problem.only_linear, self.chunk, starts, ONE_STEP)
        self.spent += self.cost * len(starts)
        order = scored.sse.argsort()[: np.isfinite(scored.sse).sum()]
        top, rest = order[: runs // 2], order[runs // 2 : max(len(order) // 2, runs)]
        return scored.params[np.concatenate([top, self.rng.permutation(rest)[: runs - len(top)]])]

    def iterate(self, starts: Floats) -> bool:
        """Run each start to its minimum; say whether one is clearly better than the best so far."""
        if not len(starts):
            return False
        found = solve(self.problem, self.chunk, starts, _SCOUT)
        self.spent += 1.5 * self.cost * np.nansum(found.steps)
        leaders = found.sse.argsort()[: 3 + len(starts) // 8]
        pursued = solve(self.problem, self.chunk, found.params[leaders], _PURSUE)
        self.spent += 1.5 * self.cost * np.nansum(pursued.steps)
        found.values[leaders] = pursued.values
        if np.isnan(found.sse).all():
            return False
        least, old = np.nanmin(found.sse), self.best
        total = np.nanmax(found.sst)
        is_better = old is None or (least < old.sse * (1 - 1e-4) - 1e-20 * total)
        if is_better:
            self.agreeing = 0
        if old is None or least <= old.sse or is_same(least, old.sse, total):
            equals = found[is_same(found.sse, least, total)]
            if old is not None and is_same(least, old.sse, total):
                equals = Outcome(np.vstack([old.values, equals.values]), equals.count)
            self.best = equals[int(np.lexsort((self.pitch(equals), ~equals.is_sound))[0])]
            self.unexplained = np.nan_to_num(residuals(self.problem, self.best, self.chunk))
        assert self.best is not None
        self.agreeing += int((found.sse <= self.best.sse * (1 + 1e-4) + 1e-20 * total).sum())
        return is_better

    def pitch(self, fits: Outcome) -> Floats:
        """How many turns each fit's waves make across the data: of aliases, the lowest is meant."""
        ends = {name: np.array([[x.min()], [x.max()]]) for name, x in self.drawer.data.items()}
        values = dict(zip(self.names, fits.params.T)) | ends
        angles = [evaluate(wave, values) + np.zeros((2, 1)) for wave in self.roles.waves]
        return np.round(
            sum((abs(angle[1] - angle[0]) for angle in angles), np.zeros(len(fits.sse))), 1
        )

    def repairs(self) -> list[Floats]:
        """The best fit with one component left open, for each; and with a few random gaps."""
        assert self.best is not None
        shapes = np.flatnonzero(self.problem.is_shape)
        components = [list(component) for component in self.roles.components]
        gaps = components if len(components) > 1 else []
        if len(components) > 2:
            first, second = self.rng.choice(len(components), 2, replace=False)
            gaps = [*gaps, components[first] + components[second]]
        if len(shapes) > 2:
            gaps = [
                *gaps,
                list(self.rng.choice(shapes, self.rng.integers(1, len(shapes)), replace=False)),
            ]
        kept = [self.best.params.copy() for _ in gaps]
        for values, gap in zip(kept, gaps):
            values[gap] = self.problem.start[gap]
        return kept

    def run(self) -> Outcome | None:
        problem = self.problem
        shapes = int(problem.is_shape.sum())
        runs = int(np.clip(6e5 / self.cost, 10, 48))
        starts = [self.scout(self.draw(8 * runs + 64, self.given, False), runs)]
        if not np.isnan(self.given[problem.is_shape]).all():
            starts.append(self.scout(self.draw(8 * runs + 64, problem.start, False), runs))
        self.iterate(np.vstack(starts))
        idle = 0
        for _ in range(_MOST_ROUNDS + len(self.roles.components)):
            best = self.best
            is_clean = (
                best is not None and best.is_sound and not (best.has_structure or best.is_flat)
            )
            if best is not None and best.is_sound and best.is_exact:
                break
            is_simple = shapes <= 2 and len(self.roles.components) == 1
            patience = (
                5
                if not is_clean
                else 0
                if is_simple and self.agreeing >= 3
                else 1
                if self.agreeing >= 4 and len(self.roles.components) == 1
                else 3
            )
            if idle >= patience or self.spent > _BUDGET:
                break
            starts = [self.scout(self.draw(16 * runs + 64, problem.start, False), runs)]
            for kept in self.repairs() if best is not None else ():
                starts.append(self.scout(self.draw(6 * runs + 32, kept, True), runs // 2))
            idle = 0 if self.iterate(np.vstack(starts)) else idle + 1
        return self.best


def _without_spikes(chunk: Chunk) -> Chunk:
    """Drop rows far from the running median, since least squares would chase them."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(chunk.response, 3, "reflect"), 7)
    deviation = abs(chunk.response - np.median(windows, axis=1))
    return chunk.take(deviation <= 6 * np.quantile(deviation, 0.6))


def search(
    problem: Problem, chunk: Chunk, given: Floats, hints: Floats | None = None
) -> Outcome | None:
    """The best fit to rows in order of their first variable, or None if no start is finite.

    `given` holds the start values that the user gave, and `hints` any frequencies to try.
    """
    with np.errstate(all="ignore"):
        if not problem.is_shape.any():
            found = solve(problem, chunk, np.nan_to_num(problem.start), _PURSUE)
            return None if found.status == at.NOT_FINITE else found
        best = _Search(problem.plain, chunk, given, hints).run()
        if best is None or not problem.robust:
            return best
        calm = _without_spikes(chunk)
        other = (
            _Search(problem.plain, calm, given, hints).run()
            if calm.size > problem.free_count
            else None
        )
        fits = solve(problem, chunk, np.array([best.params, (other or best).params]), _PURSUE)
        return fits[int(np.nan_to_num(merit(problem, fits), nan=np.inf).argmin())]


def merit(problem: Problem, outcome: Outcome) -> Any:
    """What is smaller for the better fit. Robust losses at different scales cannot be compared."""
    if problem.robust and not problem.robust_scale:
        return outcome.robust_scale**2 * outcome.rows
    return outcome.objective
