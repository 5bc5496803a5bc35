"""Find columns by what a user types: a header, a position, or a list, span or pattern of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import translate

from symfit.data.table import Column
from symfit.formula.language.parse import normal_name
from symfit.wording import first_few

_MOST_LISTED = 30

Selector = str | int  # a header, or a position from 1

_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])$|\s+/\s*\S+$")
# Chemists write the concentration of S as [S], and its unit after that in any way.
_CONCENTRATION = re.compile(r"\[\s*([^\[\]]+?)\s*\](\s*[(\[/,].*|\s+\S+)?")
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+")


def shown(header: str) -> str:
    """A header or label on one line, with no control character left to act on a terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in header)


def listing(columns: Sequence[Column]) -> str:
    """The last line of a message about a column that is not found."""
    names = [f"{i + 1} {shown(c.name)[:40]!r}" for i, c in enumerate(columns[: _MOST_LISTED + 1])]
    return f"The columns are: {first_few(names, _MOST_LISTED)}."


def _substance(header: str) -> str:
    match = _CONCENTRATION.fullmatch(header)
    return match[1] if match else ""


class Headers:
    """Headers by their column. After one look at each, a name is found in constant time."""

    def __init__(self, headers: Mapping[int, str]) -> None:
        self.texts = {i: normal_name(header).strip() for i, header in headers.items()}
        self._indexes: dict[int, dict[str, list[tuple[int, str]]]] = {}

    def matching(
        self, name: str, any_case: bool = True, is_open: Callable[[int], bool] | None = None
    ) -> list[int]:
        """The columns with this header; failing that, those that differ only in unit or case."""
        for looseness in range(3):
            found = [
                i
                for i, spelling in self._index(looseness).get(name.casefold(), ())
                if (spelling == name or (looseness and any_case)) and (not is_open or is_open(i))
            ]
            if found:
                return found
        return []

    def _index(self, looseness: int) -> dict[str, list[tuple[int, str]]]:
        if looseness not in self._indexes:
            spell = (str, lambda text: _UNIT.sub("", text), _substance)[looseness]
            index: dict[str, list[tuple[int, str]]] = {}
            for i, text in self.texts.items():
                if (spelling := spell(text)) or not looseness:
                    index.setdefault(spelling.casefold(), []).append((i, spelling))
            self._indexes[looseness] = index
        return self._indexes[looseness]

    def named(self, selector: Selector) -> list[int]:
        """By the whole text as a header, or else as a position."""
        text = normal_name(str(selector)).strip()
        found = [] if isinstance(selector, int) else self.matching(text)
        if not found and text.isdecimal() and len(text) < 10 and int(text) - 1 in self.texts:
            return [int(text) - 1]
        return found

    def are_alike(self, columns: Sequence[int]) -> bool:
        """Whether they repeat one header, and so are replicates."""
        return len({self.texts[column] for column in columns}) == 1

    def span(self, text: str) -> list[int]:
        """From one column to another, in the table's order. A header may hold a colon itself."""
        for colon in re.finditer(":", text):
            ends = self.named(text[: colon.start()]), self.named(text[colon.end() :])
            if all(ends) and all(map(self.are_alike, ends)):
                both = ends[0] + ends[1]
                return list(range(min(both), max(both) + 1))
        return []

    def fitting(self, pattern: str) -> list[int]:
        """As a shell matches files. Brackets stand for themselves first, since units have them."""
        pattern = normal_name(pattern).strip()
        if not re.search(r"[*?\[]", pattern):
            return []
        for flags in (re.NOFLAG, re.IGNORECASE):
            for version in (pattern.replace("[", "[[]"), pattern):
                fits = re.compile(translate(version), flags).match
                if found := [i for i, text in self.texts.items() if fits(text)]:
                    return found
        return []


def matches(name: str, headers: Mapping[int, str], any_case: bool = True) -> list[int]:
    return Headers(headers).matching(name, any_case)


def merged_under(columns: Sequence[Column]) -> list[int]:
    """For each column, the one whose header it has: a merged cell leaves the others unnamed."""
    owners: list[int] = []
    for i, column in enumerate(columns):
        is_merged = i > 0 and column.kind != "date" and bool(_UNNAMED.fullmatch(column.name))
        is_merged = is_merged and not _UNNAMED.fullmatch(columns[owners[-1]].name)
        owners.append(owners[-1] if is_merged else i)
    return owners
