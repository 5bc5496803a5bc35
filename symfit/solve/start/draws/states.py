"""Draw start values for a system by dimensional analysis.

Each term of a rate changes its state by about the state's size within some time that the data can
show. An observed state is as large as its data, and the terms of a sum are alike. All of these are
linear in the logarithms of the parameters and the states, so a draw picks the times and the
weights of the conditions at random, and solves for the rest by least squares.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.tree import Node, evaluate
from symfit.solve.start.draws.responses import rows_by_part
from symfit.solve.start.draws.scales import strong_frequencies

# These are tuned choices. Spreads are standard deviations of natural logarithms.

# How much a condition counts: a measured size, an initial value, and a wish for sizes near 1, which
# only settles what nothing else does. All others count 1, times a random factor of this spread.
_MEASURED, _INITIAL, _UNIT_SIZE, _WEIGHT_SPREAD = 8.0, 1.0, 1e-3, 1.0
# The spread of all that should be alike lies between these, and differs from draw to draw.
_SPREADS = 0.3, 2.0
# A system's own time is down to this share of the data's span. So often, a state or a single term
# has a time of its own, anywhere from the first row to the last and this factor beyond.
_QUICKEST, _OWN_TIME, _BEYOND = 1 / 50, 0.15, 5.0
_EXPONENTS = 0.7, 5.0  # the range of a fitted power
# A wave turns so far at most over the data's span. So often it takes its frequency from among
# so many of each response's strongest instead, and that condition counts this much.
_MOST_RADIANS, _FROM_SPECTRUM, _PEAKS, _FREQUENCY = 100.0, 0.7, 3, 100.0


def _size(values: Any) -> float:
    """The logarithm of how large they get."""
    sizes = np.abs(np.atleast_1d(values))
    return float(np.log(sizes[np.isfinite(sizes)].max(initial=0.0) or 1.0))


class _Draw:
    """A size is an array with a row for each draw: a factor for each unknown, and a constant."""

    def __init__(self, drawer: StateDrawer, count: int, known: Mapping[str, Any]) -> None:
        self.drawer, self.count, self.rng = drawer, count, drawer.rng
        self.values = {name: np.zeros(count) + value for name, value in known.items()}
        self.places = {name: j for j, name in enumerate(drawer.unknowns)}
        self.spread = self.rng.uniform(*_SPREADS, count)
        self.is_in_wave = False
        self.conditions: list[Floats] = []

    def constant(self, logarithm: Any) -> Floats:
        size = np.zeros((self.count, len(self.places) + 1))
        size[:, -1] = logarithm
        return size

    def between(self, low: float, high: float) -> Floats:
        return self.rng.uniform(np.log(low), np.log(high), self.count)

    def require(self, zero: Floats, weight: float | None = None) -> None:
        """Without a weight, the condition is loose."""
        if weight is None:
            noise, wobble = self.rng.standard_normal((2, self.count))
            zero = np.exp(_WEIGHT_SPREAD * wobble)[:, None] * (
                zero + self.constant(self.spread * noise)
            )
        self.conditions.append(zero * (weight or 1.0))

    def is_open(self, node: Node) -> bool:
        is_parameter = node.kind == "name" and node.text in self.drawer.equation.parameters
        return is_parameter and node.text not in self.values

    def size(self, node: Node) -> Floats:
        drawer = self.drawer
        if node.kind in ("name", "state") and node.text in self.places:
            size = self.constant(0.0)
            size[:, self.places[node.text]] = 1.0
            return size
        if node.kind == "name" and node.text == drawer.time:
            return self.elapsed()
        if not set(node.names) - set(drawer.inputs):
            return self.constant(_size(evaluate(node, drawer.inputs)))
        if node.kind in ("mul", "neg", "inv"):
            return np.sum([self.size(n) for n in node.args], axis=0) * (
                -1 if node.kind == "inv" else 1
            )
        if node.kind == "pow":
            return self.power(*node.args)
        if node.kind == "test" and node.text in ("&", "|"):
            return 0 * self.size(node.args[0]) * self.size(node.args[1])
        if node.kind in ("add", "test") and self.places_moment(node):
            return self.elapsed()
        if node.text == "where":
            self.size(node.args[0])
            return self.alike(node.args[1:])
        shape = FUNCTIONS[node.text].shape if node.kind == "call" else "plain"
        if shape == "plain" and "log" not in node.text:
            return self.alike(node.args) * {"sqrt": 1 / 2, "cbrt": 1 / 3}.get(node.text, 1)
        if shape == "wave" and drawer.time in node.names:
            self.turn(node.args[0])
        elif "log" not in node.text:
            self.require(self.size(node.args[0]))
        return self.constant(0.0)

    def turn(self, angle: Node) -> None:
        """A wave in time mostly gets a frequency that the data show."""
        drawer, radians = self.drawer, self.between(1.0, _MOST_RADIANS)
        if len(drawer.frequencies):
            shown = np.log(self.rng.choice(drawer.frequencies, self.count) * drawer.span)
            radians = np.where(self.rng.random(self.count) < _FROM_SPECTRUM, shown, radians)
        self.is_in_wave = True
        for term in angle.terms:
            if drawer.time in term.names:
                self.require(self.size(term) - self.constant(radians), _FREQUENCY)
            elif term.names:
                self.require(self.size(term))
        self.is_in_wave = False

    def elapsed(self) -> Floats:
        span = self.drawer.span
        return self.constant(
            np.log(span) if self.is_in_wave else self.between(_QUICKEST * span, span)
        )

    def alike(self, nodes: tuple[Node, ...]) -> Floats:
        sizes = [self.size(node) for node in nodes if node.names or evaluate(node, {}) != 0]
        for other in sizes[1:]:
            self.require(other - sizes[0])
        return np.mean(sizes, axis=0) if sizes else self.constant(0.0)

    def power(self, base: Node, exponent: Node) -> Floats:
        for name in exponent.names:
            if self.is_open(Node("name", text=name)) and base.names:
                self.values[name] = np.exp(self.between(*_EXPONENTS))
        if set(exponent.names) <= self.values.keys():
            return (
                self.size(base) * (np.zeros(self.count) + evaluate(exponent, self.values))[:, None]
            )
        self.require(self.size(exponent))
        return 0 * self.size(base)

    def places_moment(self, node: Node) -> bool:
        """Whether parameters are added to the time or compared with it, and so lie within it."""
        sides = node.args if node.kind == "test" else (node,)
        terms = [term.unsigned for side in sides for term in side.terms]
        if Node("name", text=self.drawer.time) not in terms:
            return False
        times = self.drawer.times
        for place, term in enumerate(filter(self.is_open, terms)):
            moments = np.quantile(times, self.rng.random(self.count) ** 1.5)
            self.values[term.text] = moments - (self.drawer.origin if place else 0.0)
        for term in terms:
            if term.args and term.names:
                self.require(self.size(term) - self.constant(np.log(self.drawer.span / 3)))
        return True

    def rate_terms(self, node: Node) -> list[Node]:
        """Through signs, and through the branches of a switch."""
        node = node.unsigned
        if node.text == "where" and node.kind == "call":
            self.size(node.args[0])
            return [term for branch in node.args[1:] for term in self.rate_terms(branch)]
        if node.kind == "add":
            return [term for child in node.args for term in self.rate_terms(child)]
        return [node] if node.names or evaluate(node, {}) != 0 else []

    def some_time(self, usual: Floats) -> Floats:
        own = self.between(self.drawer.finest / _BEYOND, self.drawer.span * _BEYOND)
        return np.where(self.rng.random(self.count) < self.drawer.own_share, own, usual)

    def parameters(self) -> Floats:
        drawer, system = self.drawer, self.drawer.system
        common = self.between(_QUICKEST * drawer.span, drawer.span)
        for state in system.states:
            size, pace = self.size(Node("name", text=state.name)), self.some_time(common)
            for term in self.rate_terms(state.rate):
                self.require(self.size(term) - size + self.constant(self.some_time(pace)))
            if self.is_open(state.initial) and state.name in drawer.firsts:
                noise = self.spread * self.rng.standard_normal(self.count)
                first, error = drawer.firsts[state.name]
                value = first + error * noise
                self.values[state.initial.text] = value if first < -error else abs(value)
            elif state.initial.names or evaluate(state.initial, {}) != 0:
                self.require(
                    self.size(state.initial) - size, _INITIAL if state.initial.names else 2.0
                )
        for curve, measured in drawer.measured:
            self.require(self.size(curve) - self.constant(measured), _MEASURED)
        for name, values in self.values.items():
            gap = self.size(Node("name", text=name)) - self.constant(
                np.log(abs(values) + (values == 0))
            )
            self.require(gap * (values != 0)[:, None], _MEASURED)
        rows = np.stack(self.conditions, axis=1)
        normal = rows.mT[:, :-1] @ rows
        square = normal[..., :-1] + _UNIT_SIZE**2 * np.eye(len(self.places))
        sizes = np.exp(np.linalg.solve(square, -normal[..., -1:])[..., 0])
        names = drawer.equation.parameters
        return np.column_stack([self.values.get(n, sizes[:, j]) for j, n in enumerate(names)])


class StateDrawer:
    def __init__(self, equation: Equation, chunk: Chunk, response: Floats) -> None:
        assert equation.system is not None
        self.equation, self.system, self.rng = equation, equation.system, np.random.default_rng(1)
        self.unknowns = (*equation.parameters, *self.system.names)
        self.inputs = dict(zip(equation.variables, chunk.variables))
        self.time, self.origin = self.system.time, self.system.start
        times = self.inputs.pop(self.time)
        self.times = np.unique(np.append(times, self.origin))
        gaps = np.diff(self.times) if len(self.times) > 1 else np.ones(1)
        self.span, self.finest = float(gaps.sum()), float(np.quantile(gaps, 0.05, method="lower"))
        # Rows that spread over many decades of time are there to show many time scales.
        self.own_share = _OWN_TIME * max(np.log10(self.span / self.finest) / 2, 1.0)
        self._series: list[tuple[Floats, Floats]] = []
        self.measured: list[tuple[Node, float]] = []
        self.firsts: dict[str, tuple[float, float]] = {}  # a first value, and how unsure it is
        for part, rows in zip(equation.parts, rows_by_part(equation, chunk)):
            curve, values = part.curve, response[rows][times[rows].argsort(kind="stable")]
            if curve.kind == "call" and curve.text in ("log", "log10", "log2"):
                base = {"log": np.e, "log10": 10.0, "log2": 2.0}[curve.text]
                curve, values = curve.args[0], base**values
            if len(values):
                self._series.append((times[rows], response[rows]))
                self.measured.append((curve, _size(values)))
            if len(values) > 1 and curve.kind == "state":
                error = abs(values[1] - values[0]) / 4 + abs(values[0]) / 20 + np.ptp(values) / 1e4
                self.firsts[curve.text] = values[0], error

    @cached_property
    def frequencies(self) -> Floats:
        return np.concatenate([strong_frequencies(*each, _PEAKS) for each in self._series])

    def draw(self, count: int, known: Mapping[str, Any], *_: Any) -> Floats:
        """`count` sets of parameters: positive, unless they are known or the data say otherwise."""
        with np.errstate(all="ignore"):
            return _Draw(self, count, known).parameters()
