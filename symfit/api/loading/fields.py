"""Take values out of a file's JSON, each only if it has the type and the size that is asked for."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from symfit.data.table import Floats

# Doubles count exactly up to here.
_LARGEST_COUNT = 2**53


class Damage(Exception):
    """What is wrong with a file, as the end of a sentence."""


def _is_text(value: Any) -> bool:
    """JSON can also spell half a surrogate pair, which no output can hold."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value


def _are_numbers(value: Any, shape: tuple[int, ...]) -> bool:
    if not shape:
        return value is None or type(value) in (int, float)
    is_list = isinstance(value, list) and len(value) == shape[0]
    return is_list and all(_are_numbers(entry, shape[1:]) for entry in value)


class Fields:
    """One JSON object. A key that is missing counts as null."""

    def __init__(self, values: Any, path: str = "") -> None:
        if not isinstance(values, dict):
            raise Damage(f"{path or 'it'} is {'missing' if values is None else 'not an object'}")
        self.values, self.path = values, path

    def _place(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def refuse(self, key: str, wanted: str) -> NoReturn:
        found = f"should be {wanted}" if key in self.values else "is missing"
        raise Damage(f"{self._place(key)} {found}")

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def child(self, key: str) -> Fields:
        return Fields(self.values.get(key), self._place(key))

    def optional(self, key: str) -> Fields:
        return self.child(key) if self.has(key) else Fields({}, self._place(key))

    def entries(self, key: str, count: int | None = None) -> list[Any]:
        found = self.values.get(key)
        if not isinstance(found, list) or count not in (None, len(found)):
            self.refuse(key, "a list" if count is None else f"a list of {count}")
        return found

    def children(self, key: str, count: int | None = None) -> list[Fields]:
        place, entries = self._place(key), self.entries(key, count)
        return [Fields(entry, f"{place}[{i}]") for i, entry in enumerate(entries)]

    def text(self, key: str) -> str:
        if not _is_text(found := self.values.get(key)):
            self.refuse(key, "text")
        return str(found)

    def texts(self, key: str) -> tuple[str, ...]:
        if not all(map(_is_text, found := self.entries(key))):
            self.refuse(key, "a list of texts")
        return tuple(found)

    def optional_texts(self, key: str) -> tuple[str, ...]:
        return self.texts(key) if self.has(key) else ()

    def choice(self, key: str, choices: Collection[Any]) -> Any:
        found = self.values.get(key)
        if not any(type(found) is type(choice) and found == choice for choice in choices):
            self.refuse(key, f"one of {', '.join(str(c) for c in choices if c is not None)}")
        return found

    def count(self, key: str, least: int = 0, most: int = _LARGEST_COUNT) -> int:
        found = self.values.get(key)
        if not (type(found) in (int, float) and least <= found <= most and found % 1 == 0):  # type: ignore[operator]
            self.refuse(key, "a whole number in its range")
        return int(found)  # type: ignore[arg-type]

    def array(self, key: str, *shape: int) -> Floats:
        """With NaN for null."""
        wanted = f"{' by '.join(map(str, shape))} numbers" if shape else "a number"
        if key not in self.values or not _are_numbers(self.values[key], shape):
            self.refuse(key, wanted)
        try:
            return np.array(self.values[key], dtype=np.float64).reshape(shape)
        except OverflowError:
            self.refuse(key, wanted)

    def finite(self, key: str, *shape: int) -> Floats:
        if not np.isfinite(found := self.array(key, *shape)).all():
            self.refuse(key, "finite")
        return found

    def counts(self, key: str, *shape: int) -> Any:
        found = self.finite(key, *shape)
        if not ((found >= 0) & (found <= _LARGEST_COUNT) & (found % 1 == 0)).all():
            self.refuse(key, "whole numbers, 0 or more")
        return found.astype(np.int64)

    def number(self, key: str) -> float:
        return float(self.array(key))

    def size(self, key: str) -> float:
        """A number that is never negative, such as a sum of squares."""
        if (found := self.number(key)) < 0 or math.isinf(found):
            self.refuse(key, "0 or more")
        return found

    def by_name(self, names: Collection[str]) -> Floats:
        """The object's numbers, if it has just these keys."""
        if self.values.keys() != set(names):
            raise Damage(f"{self.path} should name the model's parameters, {', '.join(names)}")
        return np.array([self.number(name) for name in names])
