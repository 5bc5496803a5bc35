"""Draw start values for any formula from its structure and the data's scales.

The tree is walked from the top with a goal: the size that a node should have. An exponent should
be near 1 somewhere in the data, the terms of a sum should be comparable, and x - c should vanish
at some row. A parameter, once reached, takes the value that meets its goal. The rows are random,
so a few hundred draws cover the positions, widths and rates that the data could show.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.tree import Node, evaluate
from symfit.solve.start.draws.scales import typical_sizes

# Each draw looks at four rows: where a feature sits, where its width is measured, and the ends.
ANCHOR, PROBE, FIRST, LAST = range(4)


class Spread(NamedTuple):
    """A random factor, between two powers of ten and even in its logarithm."""

    low: float
    high: float
    positive: float | None = None  # the share that is positive, if it is given a sign


class Placement(NamedTuple):
    """Where the constant of a sum puts that sum's zero. Failing both, it only rivals the sum."""

    at_row: float  # this share of the draws
    beyond: float  # this share of the rest: past an end of the data


# The spreads and shares below are tuned choices. A wider spread or a more even share reaches more
# unusual curves, and leaves fewer draws for the usual ones.

# A parameter that has no goal, against its typical size.
_AIMLESS = Spread(-1.3, 1.3, 0.85)
# A further term and a constant, against the sum so far; and a term that only bends an argument.
_TERM, _CONSTANT, _MODULATION = Spread(-1, 1, 0.75), Spread(-1, 1, 0.9), Spread(-0.5, 0.5, 0.5)
# The argument of a function that bends near 1, as exp does; and of one with no scale, as log.
_BEND, _ARGUMENT = Spread(-0.5, 0.7, 0.5), Spread(-1, 1)
# A fitted exponent, and its base, which stays near 1 so that the power does too.
_EXPONENT, _BASE = Spread(-0.7, 0.9, 0.65), Spread(-0.3, 0.3)
# The constant of an argument or a difference is mostly a position, and that of other sums seldom.
_POSITION, _ADDEND = Placement(0.8, 0.6), Placement(0.2, 0.35)
# How far past an end a zero lies, against the sum's range; and the share that leave it positive.
_MARGIN, _STAYS_POSITIVE = Spread(-2, 1.2), 0.7
# A zero at a row is scattered by this share of the way to the probe, to fall between rows too.
_JITTER = 0.1
# The shares in which a bend is a change from the anchor, in which exp itself supplies the size that
# is wanted, and in which an exponent is as steep as it must be to bend between anchor and probe.
_AS_CHANGE, _EXP_CARRIES, _STEEP = 0.7, 0.6, 0.3
# The probe is rows ** (uniform ** this) from the anchor: below 1, wide features are favoured.
_REACH = 0.6
# This share of waves takes a frequency from the periodogram. The rest have from a sixth of a cycle
# (as a power of ten) up to one in so many rows, or up to two cycles where rows are very few.
_FROM_SPECTRUM, _SLOWEST, _ROWS_A_CYCLE, _FEW_CYCLES = 0.75, -0.8, 4, 2
# The place in that list is a uniform number to this power, which favours the likeliest.
_FAVOUR = 2


class Goal(NamedTuple):
    size: Any  # the value wanted at the probe
    is_change: Any = False  # …or the change from the anchor to the probe
    level: Any = None  # the value wanted at the anchor, if a sum has a constant to set it
    any_sign: bool = True


class Drawer:
    def __init__(
        self, model: Node, data: dict[str, Floats], response: Floats, linear: set[str], rng: Any
    ) -> None:
        self.model, self.data, self.response = model, data, response
        self.orders = {name: values.argsort(kind="stable") for name, values in self.data.items()}
        self.ranks = {name: order.argsort() for name, order in self.orders.items()}
        self.rng, self.linear = rng, linear

    @cached_property
    def typical(self) -> dict[str, float]:
        return typical_sizes(self.model, self.data, self.response)

    def draw(
        self,
        count: int,
        known: Mapping[str, Any],
        emphasis: Floats,
        frequencies: Mapping[str, Floats],
    ) -> dict[str, Any]:
        """The known values, and `count` values for each of the model's other parameters."""
        self.frequencies = frequencies  # by variable, the likeliest first
        self.count, self.values, self.cumulative = count, dict(known), np.cumsum(emphasis)
        rows = self.pick_rows(self.model)
        self.shape(self.model, rows, self.goal_at(rows))
        return self.values

    def goal_at(self, rows: Any) -> Goal | None:
        return Goal(self.response[rows[PROBE]], level=self.response[rows[ANCHOR]], any_sign=False)

    def chance(self, share: float = 0.5) -> Any:
        return self.rng.random(self.count) < share

    def factors(self, spread: Spread) -> Floats:
        sizes = 10.0 ** self.rng.uniform(spread.low, spread.high, self.count)
        return sizes if spread.positive is None else sizes * self.signs(spread.positive)

    def signs(self, positive: float = 0.5) -> Floats:
        return np.where(self.chance(positive), 1.0, -1.0)

    def is_open(self, node: Node) -> bool:
        return any(name not in self.values and name not in self.data for name in node.names)

    def variable_of(self, node: Node) -> str | None:
        return next((name for name in node.names if name in self.data), None)

    def pick_rows(self, node: Node) -> Any:
        size, name = len(self.response), self.variable_of(node)
        if name is None:
            return np.zeros((4, self.count), dtype=int)
        order = self.orders[name]
        anchors = np.searchsorted(
            self.cumulative, self.rng.random(self.count) * self.cumulative[-1]
        )
        rank = self.ranks[name][anchors]
        reach = (self.signs() * size ** self.rng.random(self.count) ** _REACH).astype(int)
        probe = np.where((rank + reach < 0) | (rank + reach >= size), rank - reach, rank + reach)
        rows = np.empty((4, self.count), dtype=int)
        rows[ANCHOR], rows[PROBE] = anchors, order[probe.clip(0, size - 1)]
        rows[FIRST], rows[LAST] = order[0], order[-1]
        return rows

    def value(self, node: Node, rows: Any) -> Floats:
        known = self.values | {
            name: self.data[name][rows] for name in node.names if name in self.data
        }
        return evaluate(node, known) + np.zeros(rows.shape)

    def shape(self, node: Node, rows: Any, goal: Goal | None) -> None:
        """Give values to the parameters in `node` that have none yet."""
        if not self.is_open(node):
            return
        if node.kind == "name":
            self.values[node.text] = self.choose(node.text, goal)
        elif node.kind == "neg":
            level = None if goal is None or goal.level is None else -goal.level
            self.shape(node.args[0], rows, goal and goal._replace(size=-goal.size, level=level))
        elif node.kind == "inv":
            self.shape(node.args[0], rows, goal and Goal(1 / goal.size, any_sign=goal.any_sign))
        elif node.kind == "mul":
            self.shape_product(node, rows, goal)
        elif node.kind == "add":
            self.shape_sum(node, rows, goal)
        elif node.kind == "pow":
            self.shape_power(node.args[0], node.args[1], rows, goal)
        else:
            self.shape_call(node, rows, goal)

    def choose(self, name: str, goal: Goal | None) -> Floats:
        if goal is None and name in self.linear:
            return np.ones(self.count)
        if goal is None:
            return self.typical[name] * self.factors(_AIMLESS)
        return np.where(self.chance(), abs(goal.size), goal.size) if goal.any_sign else goal.size

    def shape_product(self, node: Node, rows: Any, goal: Goal | None) -> None:
        """One factor makes up for the others, best a linear parameter, else any without data."""
        *others, carrier = sorted(node.args, key=self.carrying_rank)
        for factor in others:
            self.shape(factor, rows, None)
        if goal is None or not self.is_open(carrier):
            self.shape(carrier, rows, None)
            return
        rest = self.value(Node("mul", tuple(others)), rows)
        change = rest[PROBE] - rest[ANCHOR]
        is_change = goal.is_change & (change != 0) & (self.variable_of(carrier) is None)
        size = goal.size / np.where(is_change, change, rest[PROBE])
        level = None if goal.level is None else goal.level / rest[ANCHOR]
        self.shape(carrier, rows, Goal(size, goal.is_change & ~is_change, level, goal.any_sign))

    def carrying_rank(self, factor: Node) -> tuple[bool, bool, bool]:
        is_plain = self.variable_of(factor) is None
        return self.is_open(factor), is_plain, bool(self.linear.intersection(factor.names))

    def shape_sum(self, node: Node, rows: Any, goal: Goal | None) -> None:
        terms = sorted(
            node.args, key=lambda term: (self.is_open(term), self.variable_of(term) is None)
        )
        is_argument = goal is not None and goal.level is not None
        is_difference = len({term.kind == "neg" for term in terms}) == 2
        placement = _POSITION if is_argument or is_difference else _ADDEND
        total, varies, known = None, False, set(self.values)
        for term in terms:
            if not self.is_open(term):
                pass
            elif total is None:
                self.shape(term, rows, goal)
            elif self.variable_of(term) and goal and is_argument:
                # It may rival the first term, or only bend it, as a modulation does.
                size = np.where(self.chance(), goal.size, self.factors(_MODULATION))
                self.shape(term, self.pick_rows(term), goal._replace(size=size))
            elif self.variable_of(term):
                size = total[PROBE] * self.factors(_TERM)
                self.shape(term, self.pick_rows(term) if varies else rows, Goal(size))
            elif varies:
                level = goal.level if goal and is_argument else 0.0
                size = level + self.offset(total, placement)
                self.shape(term, rows, Goal(size, any_sign=False))
            else:
                self.shape(term, rows, None)
            total = self.value(term, rows) + (0.0 if total is None else total)
            varies = varies or self.variable_of(term) is not None
        drawn = [name for name in node.names if name in self.values.keys() - known]
        if drawn and is_difference and self.is_detuning(node):
            self.tune(node, drawn[-1], rows)

    def is_detuning(self, node: Node) -> bool:
        """Whether two products cancel at some row, as in f/f0 - 1, with no constant to set it."""
        is_product = all(part.kind not in ("add", "call") for t in node.args for part in t.walk())
        has_constant = any(term.names and not self.variable_of(term) for term in node.args)
        return (
            is_product and len(node.args) == 2 and not has_constant and bool(self.variable_of(node))
        )

    def tune(self, difference: Node, name: str, rows: Any) -> None:
        """Make the terms equal near the anchor. Their ratio is a power of the parameter."""
        old = self.values[name]
        ratios = []
        for factor in (1.0, np.e):
            self.values[name] = abs(old) * factor
            first, second = (self.value(term, rows) for term in difference.args)
            ratios.append(np.log(abs(first / second)))
        jitter = self.rng.normal(0, _JITTER, self.count)
        gap = ratios[0][ANCHOR] + (ratios[0][PROBE] - ratios[0][ANCHOR]) * jitter
        tuned = abs(old) * np.exp(gap / (ratios[0] - ratios[1])[ANCHOR])
        self.values[name] = np.where(self.chance(_POSITION.at_row) & np.isfinite(tuned), tuned, old)

    def offset(self, total: Floats, placement: Placement) -> Floats:
        """A constant that puts a sum's zero at a row, or beyond an end, or that rivals the sum."""
        ends = np.where(np.isfinite(total), total, total[PROBE])
        low, high = ends.min(axis=0), ends.max(axis=0)
        margin = (high - low) * self.factors(_MARGIN)
        beyond = np.where(self.chance(_STAYS_POSITIVE), margin - low, -high - margin)
        rival = total[PROBE] * self.factors(_CONSTANT)
        jitter = self.rng.normal(0, _JITTER, self.count)
        at_row = -total[ANCHOR] + (total[PROBE] - total[ANCHOR]) * jitter
        elsewhere = np.where(self.chance(placement.beyond), beyond, rival)
        return np.where(self.chance(placement.at_row), at_row, elsewhere)

    def bend(self, level: Any = 0.0) -> Goal:
        """The goal for the argument of a function such as exp."""
        return Goal(self.factors(_BEND), self.chance(_AS_CHANGE), level)

    def shape_power(self, base: Node, exponent: Node, rows: Any, goal: Goal | None) -> None:
        if self.variable_of(exponent) and self.is_open(base):  # a growth factor, as in b**x
            self.shape(exponent, rows, None)
            growth = self.value(exponent, rows)
            size = np.exp(self.bend().size / (growth[PROBE] - growth[ANCHOR]))
            self.shape(base, rows, Goal(size, any_sign=False))
        elif self.variable_of(exponent):
            self.shape(exponent, self.pick_rows(exponent), self.bend())
        elif self.is_open(exponent):
            size = self.factors(_EXPONENT)
            if self.variable_of(base):
                unit = Goal(self.factors(_BASE), any_sign=False)
                self.shape(base, rows, None if base.kind == "add" else unit)
                logarithm = np.log(abs(self.value(base, rows)))
                steep = self.bend().size / (logarithm[PROBE] - logarithm[ANCHOR])
                size = np.where(self.chance(_STEEP) & np.isfinite(steep), steep, size)
            self.shape(exponent, rows, Goal(size))
        if self.is_open(base):
            degree = self.value(exponent, rows)[PROBE]
            size = goal and abs(goal.size) ** (1 / degree)
            self.shape(base, rows, goal and Goal(size, any_sign=False))

    def shape_call(self, node: Node, rows: Any, goal: Goal | None) -> None:
        first, last = node.args[0], node.args[-1]
        if node.text in ("&", "|", "where"):
            for child in node.args:
                self.shape(child, self.pick_rows(child), None if child.kind == "test" else goal)
        elif node.text == "voigt_profile":  # the widths span the way from the anchor to the probe
            rows = self.pick_rows(first)
            self.shape(first, rows, None)
            distance = self.value(first, rows)
            for width in node.args[1:]:
                size = (distance[PROBE] - distance[ANCHOR]) * self.factors(_BEND)
                self.shape(width, rows, Goal(abs(size), any_sign=False))
        elif len(node.args) == 2:  # a comparison or a corner, which should fall within the data
            difference = Node("add", (first, Node("neg", (last,))))
            self.shape_sum(difference, self.pick_rows(node), None)
        elif FUNCTIONS[node.text].shape == "wave":
            self.shape_wave(first)
        elif FUNCTIONS[node.text].shape == "bend":
            level: Any = 0.0
            if node.text == "exp" and goal is not None:
                level = np.where(self.chance(_EXP_CARRIES), np.log(abs(goal.size)), 0.0)
            self.shape(first, self.pick_rows(first), self.bend(level))
        elif first.kind == "add":
            self.shape(first, rows, None)
        else:
            power = {"abs": 1, "sqrt": 2, "cbrt": 3}.get(node.text)
            size = abs(goal.size) ** power if goal and power else self.factors(_ARGUMENT)
            self.shape(first, rows, None if power and not goal else Goal(size, any_sign=False))

    def shape_wave(self, angle: Node) -> None:
        rows, name = self.pick_rows(angle), self.variable_of(angle)
        phase = self.rng.uniform(-np.pi, np.pi, self.count)
        if name is None:
            self.shape(angle, rows, Goal(phase, any_sign=False))
            return
        x = self.data[name][rows]
        rows[PROBE] = np.where(x[LAST] - x[ANCHOR] > x[ANCHOR] - x[FIRST], rows[LAST], rows[FIRST])
        most = max(len(self.response) / _ROWS_A_CYCLE, _FEW_CYCLES)
        cycles = self.factors(Spread(_SLOWEST, np.log10(most)))
        frequency = 2 * np.pi * cycles / (x[LAST] - x[FIRST])
        if len(strong := self.frequencies.get(name, ())):
            places = len(strong) * self.rng.random(self.count) ** _FAVOUR
            likely = np.take(strong, places.astype(int))
            frequency = np.where(self.chance(_FROM_SPECTRUM), likely, frequency)
        turn = frequency * (self.data[name][rows[PROBE]] - x[ANCHOR])
        self.shape(angle, rows, Goal(turn, True, phase, any_sign=False))
