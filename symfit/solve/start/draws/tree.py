"""Draw start values for any formula from its structure and the data's scales.

The tree is walked from the top with a goal: the size that a node should have. An exponent should
be near 1 somewhere in the data, the terms of a sum should be comparable, and x - c should vanish
at some row. A parameter, once reached, takes the value that meets its goal. The rows are random,
so a few hundred draws cover the positions, widths and rates that the data could show.

No branch depends on the data, so that a draw can be recorded (`tape.py`).
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.tree import Node, evaluate
from symfit.lazy import lazy
from symfit.solve.start.draws.scales import typical_sizes
from symfit.solve.start.draws.sites import (
    ANCHOR,
    FIRST,
    LAST,
    PROBE,
    cumulative,
    first_rows,
    probing_far_end,
    rows_at,
)
from symfit.solve.start.draws.tape import step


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


def _evaluate(node: Node, names: Sequence[str], *values: Any) -> Any:
    return evaluate(node, dict(zip(names, values)))


def _is_elementary(node: Node) -> bool:
    """Whether NumPy has its functions, so that a recording can follow them one by one."""
    calls = (each.text for each in node.walk() if each.kind == "call")
    return all(isinstance(FUNCTIONS[name].evaluate, np.ufunc) for name in calls)


def _at_each(value: Any, rows: Any) -> Floats:
    return value + np.zeros(rows.shape)


def _blended(total: Floats, anchor: Floats, probe: Floats, low: Floats, high: Floats) -> Floats:
    """A sum's values at those two rows, and its extremes, by these weights."""
    ends = np.where(np.isfinite(total), total, total[PROBE])
    blend = anchor * ends[ANCHOR] + probe * ends[PROBE]
    return blend + low * np.minimum.reduce(ends) + high * np.maximum.reduce(ends)


def _cycles(x: Floats, shares: Floats) -> Floats:
    most = max(x.shape[-1] / _ROWS_A_CYCLE, _FEW_CYCLES)
    return 10.0 ** (_SLOWEST + (math.log10(most) - _SLOWEST) * shares)


def _among(choices: Floats, shares: Floats) -> Floats:
    return choices.take((choices.shape[-1] * shares).astype(np.intp), -1)


_take = np.ndarray.take


class Drawer:
    """The data are one curve's, or have a leading axis of curves; and then so have the draws."""

    def __init__(
        self, model: Node, data: dict[str, Floats], response: Floats, linear: set[str], rng: Any
    ) -> None:
        self.model, self.data, self.response = model, data, response
        self.rng, self.linear = rng, linear

    @lazy
    def typical(self) -> dict[str, float]:
        def sizes(response: Floats, *columns: Floats) -> dict[str, float]:
            return typical_sizes(model, dict(zip(names, columns)), response)

        model, names = self.model, list(self.data)
        return step(sizes, self.response, *self.data.values())

    def draw(
        self,
        count: int,
        known: Mapping[str, Any],
        emphasis: Floats,
        frequencies: Mapping[str, Floats],
    ) -> dict[str, Any]:
        """The known values, and `count` values for each of the model's other parameters."""
        self.frequencies = frequencies  # by variable, the likeliest first; none is empty
        self.count, self.values, self.shares = count, dict(known), step(cumulative, emphasis)
        rows = self.pick_rows(self.model)
        self.shape(self.model, rows, self.goal_at(rows))
        return self.values

    def goal_at(self, rows: Any) -> Goal | None:
        response = step(_take, self.response, rows)
        return Goal(response[PROBE], level=response[ANCHOR], any_sign=False)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Floats:
        return self.rng.uniform(low, high, self.count)

    def chance(self, share: float = 0.5) -> Any:
        return self.uniform() < share

    def factors(self, spread: Spread) -> Floats:
        sizes = 10.0 ** self.uniform(spread.low, spread.high)
        return sizes if spread.positive is None else sizes * self.signs(spread.positive)

    def signs(self, positive: float = 0.5) -> Floats:
        return np.where(self.chance(positive), 1.0, -1.0)

    def is_open(self, node: Node) -> bool:
        return any(name not in self.values and name not in self.data for name in node.names)

    def variable_of(self, node: Node) -> str | None:
        return next((name for name in node.names if name in self.data), None)

    def pick_rows(self, node: Node) -> Any:
        if (name := self.variable_of(node)) is None:
            return step(first_rows, self.response, self.count)
        places, ways, reaches = self.uniform(), self.signs(), self.uniform() ** _REACH
        return step(rows_at, self.data[name], self.shares, places, ways, reaches)

    def value(self, node: Node, rows: Any) -> Floats:
        values = [
            step(_take, self.data[name], rows) if name in self.data else self.values[name]
            for name in node.names
        ]
        if _is_elementary(node):
            found = _evaluate(node, node.names, *values)
        else:
            found = step(partial(_evaluate, node, node.names), *values)
        return found if self.variable_of(node) else step(_at_each, found, rows)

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
        divisor, is_change = rest[PROBE], goal.is_change
        if is_change is not False and self.variable_of(carrier) is None:
            change = divisor - rest[ANCHOR]
            is_carried = is_change & (change != 0)
            divisor, is_change = np.where(is_carried, change, divisor), is_change & ~is_carried
        level = None if goal.level is None else goal.level / rest[ANCHOR]
        self.shape(carrier, rows, Goal(goal.size / divisor, is_change, level, goal.any_sign))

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
                size = self.offset(total, placement)
                size = goal.level + size if goal and is_argument else size
                self.shape(term, rows, Goal(size, any_sign=False))
            else:
                self.shape(term, rows, None)
            total = self.value(term, rows) if total is None else total + self.value(term, rows)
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
        margin, stays_positive = self.factors(_MARGIN), self.chance(_STAYS_POSITIVE)
        rival, jitter = self.factors(_CONSTANT), self.rng.normal(0, _JITTER, self.count)
        is_beyond, is_at_row = self.chance(placement.beyond), self.chance(placement.at_row)
        none = np.zeros(self.count)
        at_row, rivalling = (-1 - jitter, jitter, none, none), (none, rival, none, none)
        above, below = (none, none, -1 - margin, margin), (none, none, margin, -1 - margin)
        elsewhere = np.where(is_beyond, np.where(stays_positive, above, below), rivalling)
        return step(_blended, total, *np.where(is_at_row, at_row, elsewhere))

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
        phase = self.uniform(-np.pi, np.pi)
        if name is None:
            self.shape(angle, rows, Goal(phase, any_sign=False))
            return
        rows = step(probing_far_end, self.data[name], rows)
        x, cycles = (
            step(_take, self.data[name], rows),
            step(_cycles, self.data[name], self.uniform()),
        )
        frequency = 2 * np.pi * cycles / (x[LAST] - x[FIRST])
        if name in self.frequencies:
            likely = step(_among, self.frequencies[name], self.uniform() ** _FAVOUR)
            frequency = np.where(self.chance(_FROM_SPECTRUM), likely, frequency)
        turn = frequency * (x[PROBE] - x[ANCHOR])
        self.shape(angle, rows, Goal(turn, True, phase, any_sign=False))
