"""Bind a condition's names to columns, and decide it for each row.

A missing number equals nothing and lies in no range. A missing text is the empty one.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from symfit.data.cells.dates import parse_date, why_not_a_date
from symfit.data.cells.spoilt import are_spoilt
from symfit.data.cells.values import MISSING, parse_number
from symfit.data.selection.condition import (
    Comparison,
    Logic,
    Operand,
    Test,
    parse_condition,
    refuse_condition,
)
from symfit.data.selection.headers import Headers, listing, shown
from symfit.data.selection.labels import Coded
from symfit.data.table import TIME_UNITS, Column, Floats, Kind, Table
from symfit.formula.language.functions import CONDITIONS
from symfit.formula.language.parse import normal_name
from symfit.formula.language.tree import Node, evaluate, number_node, substitute

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class TextTest(NamedTuple):
    """Whether a column's cell is a text, or the same as the cell of another column."""

    column: int
    other: str | int

    def holds(self, cells: Mapping[int, Coded]) -> Any:
        codes, labels, _ = cells[self.column]
        if isinstance(self.other, str):
            number = parse_number(self.other, ".")
            return np.array([_is_text(label, self.other, number) for label in labels])[codes]
        places = {_text(label): place for place, label in enumerate(labels)}
        other = cells[self.other]
        own = np.array([places[_text(label)] for label in labels])
        alike = np.array([places.get(_text(label), -1) for label in other.labels])
        return own[codes] == alike[other.codes]


def _text(label: Any) -> str:
    return "" if label is None else unicodedata.normalize("NFC", str(label).strip())


def _is_text(label: Any, text: str, number: float | None) -> bool:
    if label is None:
        return text in MISSING
    return _text(label) == text or (isinstance(label, int | float) and label == number)


class NumberTest(NamedTuple):
    sign: str
    left: Node
    right: Node


class Joint(NamedTuple):
    word: str  # and, or, not
    parts: tuple[Rule, ...]


Rule = NumberTest | Joint | int  # the last is a place among the text tests


class Verdicts(NamedTuple):
    """Masks. A row is in neither if it turns on a cell that cannot be read."""

    is_true: Any
    is_false: Any


class Condition(NamedTuple):
    text: str
    rule: Rule
    numbers: dict[str, int]  # the columns that are read as numbers, by name
    text_tests: tuple[TextTest, ...]

    @property
    def text_columns(self) -> list[int]:
        both = (each for test in self.text_tests for each in test)
        return list(dict.fromkeys(each for each in both if isinstance(each, int)))

    def decide(self, numbers: Mapping[int, Floats], texts: Any) -> Verdicts:
        """`texts` has a mask for each of the text tests."""
        values = {name: numbers[column] for name, column in self.numbers.items()}

        def decided(rule: Rule) -> Verdicts:
            if isinstance(rule, int):
                return Verdicts(texts[rule], ~texts[rule])
            if isinstance(rule, NumberTest):
                holds = CONDITIONS[rule.sign](_value(rule.left, values), _value(rule.right, values))
                is_known = np.True_
                for name in {*rule.left.names, *rule.right.names}:
                    is_known = is_known & ~are_spoilt(values[name])
                return Verdicts(holds & is_known, ~holds & is_known)
            is_true, is_false = decided(rule.parts[0])
            for other in map(decided, rule.parts[1:]):
                if rule.word == "and":
                    is_true, is_false = is_true & other.is_true, is_false | other.is_false
                else:
                    is_true, is_false = is_true | other.is_true, is_false & other.is_false
            return (
                Verdicts(is_false, is_true) if rule.word == "not" else Verdicts(is_true, is_false)
            )

        with np.errstate(all="ignore"):
            return decided(self.rule)


def _value(node: Node, values: Mapping[str, Floats]) -> Any:
    """As `evaluate`, but with true division: 3/10 is 0.3, and 3 times a tenth is not."""
    if not node.args:
        return evaluate(node, values)
    if node.kind == "mul":
        product = np.float64(1.0)
        for factor in node.args:
            if factor.kind == "inv":
                product = product / _value(factor.args[0], values)
            else:
                product = product * _value(factor, values)
        return product
    parts = {str(place): _value(child, values) for place, child in enumerate(node.args)}
    stand_ins = tuple(Node("name", text=place) for place in parts)
    return evaluate(Node(node.kind, stand_ins, node.text), parts)


class Vocabulary(NamedTuple):
    """What a condition's names can mean, in order."""

    bound: Mapping[str, int]  # the formula's own names for its variables and its response
    columns: Sequence[Column]  # the table's
    spare: Mapping[str, int]  # such as x, where the formula has another name for it


def columns_named(text: str, words: Vocabulary) -> dict[str, int]:
    """The column of each name in a condition."""
    headers = Headers(dict(enumerate(column.name for column in words.columns)))
    found: dict[str, int] = {}
    for name in _names(parse_condition(text)):
        columns = [words.bound[name]] if name in words.bound else []
        columns = columns or headers.matching(normal_name(name), any_case=False)
        columns = columns or ([words.spare[name]] if name in words.spare else [])
        columns = columns or headers.matching(normal_name(name))
        if len(columns) != 1:
            problem = (
                f"More than one column matches {shown(name)}. Write the whole header in `these`."
                if columns
                else f"No column matches {shown(name)}. If it is a text, put it in 'quotes'."
            )
            refuse_condition(text, f"{problem}\n{listing(words.columns)}")
        found[name] = columns[0]
    if not found:
        refuse_condition(text, "It names no column. A header with spaces goes in `these`.")
    return found


def _names(test: Test) -> Iterator[str]:
    if isinstance(test, Logic):
        for part in test.parts:
            yield from _names(part)
    else:
        yield from (name for side in test[1:] if isinstance(side, Node) for name in side.names)


def bind_condition(text: str, words: Vocabulary, table: Table) -> Condition:
    binder = _Binder(text, columns_named(text, words), table)
    rule = binder.rule(parse_condition(text))
    return Condition(text, rule, binder.numbers, tuple(binder.text_tests))


class _Binder:
    def __init__(self, text: str, columns: Mapping[str, int], table: Table) -> None:
        self.text, self.columns, self.table = text, columns, table
        self.numbers: dict[str, int] = {}
        self.text_tests: list[TextTest] = []

    def fail(self, problem: str) -> NoReturn:
        refuse_condition(self.text, problem)

    def kind(self, side: Operand) -> Kind | None:
        """Of a column that stands alone."""
        if isinstance(side, str) or side.kind != "name":
            return None
        column = self.columns[side.text]
        # The row number, and a stack's values, are no columns of the table.
        is_own = 0 <= column < len(self.table.columns)
        is_label = column == len(self.table.columns)
        return self.table.columns[column].kind if is_own else "text" if is_label else "number"

    def rule(self, test: Test) -> Rule:
        if isinstance(test, Logic):
            return Joint(test.word, tuple(map(self.rule, test.parts)))
        sign, left, right = test
        if isinstance(left, str) or not left.names:
            sign, left, right = _MIRRORED.get(sign, sign), right, left
        if isinstance(left, str) or (isinstance(right, str) and not self.kind(left)):
            self.fail("Compare a quoted text with a column. A header with spaces goes in `these`.")
        is_equality = sign in ("==", "!=")
        if isinstance(right, str) and (self.kind(left) != "date" or right in MISSING):
            if not is_equality:
                self.fail(f"{left.text} holds no dates, so it takes a text with == or != only.")
            return self.text_test(sign, left, right)
        if is_equality and isinstance(right, Node) and self.kind(left) == "text":
            if self.kind(right):
                return self.text_test(sign, left, self.columns[right.text])
            if right.kind == "number":  # labels such as 1, 2 and blank
                return self.text_test(sign, left, right.text)
        return self.number_test(Comparison(sign, left, right))

    def text_test(self, sign: str, name: Node, other: str | int) -> Rule:
        if self.columns[name.text] < 0:
            self.fail(f"{name.text} is the row number. Compare it with a number.")
        self.text_tests.append(TextTest(self.columns[name.text], other))
        place = len(self.text_tests) - 1
        return place if sign == "==" else Joint("not", (place,))

    def number_test(self, test: Comparison) -> Rule:
        sign, left, right = test
        assert isinstance(left, Node)
        for name in (*left.names, *(() if isinstance(right, str) else right.names)):
            column = self.columns[name]
            if 0 <= column < len(self.table.columns) and self.table.columns[column].is_complex:
                self.fail(f"{name} is complex. Choose rows by a real column.")
        if isinstance(right, str):
            right = number_node(repr(float(self.moment(self.columns[left.text], right))))
        elif self.kind(left) == self.kind(right) == "date":
            first, second = (self.table.columns[self.columns[n.text]].timing for n in (left, right))
            right = Node("add", (right, number_node(repr(float(second.epoch - first.epoch)))))
        else:
            dated = [
                n for n in (*left.names, *right.names) if self.kind(Node("name", text=n)) == "date"
            ]
            counts = {name: self.count(name) for name in dated}
            left, right = (substitute(side, counts) if counts else side for side in (left, right))
        self.numbers |= {name: self.columns[name] for name in (*left.names, *right.names)}
        return NumberTest(sign, left, right)

    def count(self, name: str) -> Node:
        """A duration is the number that the formula sees."""
        if self.table.style(self.columns[name]) != "duration":
            self.fail(f"{name} holds dates. Compare it with one in quotes: '2024-01-31'.")
        timing = self.table.columns[self.columns[name]].timing
        epoch, length = (
            number_node(repr(float(n))) for n in (timing.epoch, TIME_UNITS[timing.unit])
        )
        return Node("mul", (Node("add", (Node("name", text=name), epoch)), Node("inv", (length,))))

    def moment(self, column: int, text: str) -> float:
        day_first, timing = self.table.day_first(column), self.table.columns[column].timing
        if timing.style == "clock":
            timing = timing._replace(style=self.table.style(column))
        if (moment := parse_date(text, day_first, timing)) is None:
            self.fail(f"{text!r} {why_not_a_date(text, day_first, timing)}")
        return moment
