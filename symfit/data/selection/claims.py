"""Give columns the jobs that the options name for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from symfit.data.selection.headers import Headers, Selector, listing, merged_under, shown
from symfit.data.table import Column
from symfit.errors import SymfitError, either
from symfit.formula.language.parse import normal_name

Selectors = Selector | tuple[Selector, ...]

HEADER = -2  # stands for a column: the header that a stacked cell came from
HEADER_WORD = "column"


class Claims(NamedTuple):
    """What the options say about names and columns."""

    columns: tuple[tuple[str, Selectors], ...] = ()
    weights: Selectors | None = None
    by: Selectors = ()
    parameters: tuple[str, ...] = ()
    variables: tuple[str, ...] | None = None
    is_sigma: bool = False  # what the weights are
    sigma_x: tuple[str, ...] = ()
    noise: str | None = None

    @property
    def keyword(self) -> str:
        """Of the option that gave the weights."""
        return "sigma" if self.is_sigma else "trials" if self.noise == "binomial" else "weights"


def column_option(name: str, column: Selector) -> str:
    typed = f'"{column}"' if isinstance(column, str) else column
    return either(python=f'columns={{"{name}": {typed}}}', command=f"--col {name}={column}")


def axis_option(axis: str) -> str:
    return either(python=f'{axis}="COLUMN"', command=f"--{axis} COLUMN")


class Pool:
    """A table's columns, from which each is taken as it gets a job."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.headers = Headers(dict(enumerate(column.name for column in columns)))
        self.left = {i: None for i, column in enumerate(columns) if not column.is_index}
        self.claimed: set[int] = set()  # by an option

    def fail(self, problem: str, remedy: str) -> NoReturn:
        raise SymfitError(f"{problem} {remedy}\n{listing(self.columns)}")

    def of_kind(self, *kinds: str) -> list[int]:
        return [i for i in self.left if self.columns[i].kind in kinds]

    def take(self, column: int) -> int:
        self.left.pop(column, None)
        return column

    def find(self, name: str, any_case: bool = True) -> int | None:
        """The column, of those left, whose header is a name of the formula."""
        found = self.headers.matching(name, any_case, self.left.__contains__)
        if len(found) > 1:
            remedy = f"Choose by position, as in {column_option(name, found[0] + 1)}."
            self.fail(f"More than one column matches {name!r}.", remedy)
        return found[0] if found else None

    def find_replicates(self, name: str) -> list[int]:
        """The same, but one header may be repeated over several columns."""
        found = self.headers.matching(name, is_open=self.left.__contains__)
        if len(found) > 1 and self.headers.are_alike(found):
            self._refuse_tables_side_by_side()
            return found
        return [] if (column := self.find(name)) is None else [column]

    def is_named(self, column: int, name: str, any_case: bool = True) -> bool:
        return bool(self.headers.matching(name, any_case, column.__eq__))

    def _refuse(self, selector: Selector, found: list[int]) -> NoReturn:
        problem = "More than one column matches" if found else "There is no column"
        text = shown(normal_name(str(selector)).strip())
        self.fail(f"{problem} {text!r}.", "Give a header, or a position from 1.")

    def _claim(self, column: int) -> int:
        if column in self.claimed:
            name = shown(self.columns[column].name)
            self.fail(f"The column {name!r} is given two jobs.", "Choose one for each.")
        self.claimed.add(column)
        return self.take(column)

    def claim(self, selector: Selectors) -> int:
        first, *others = self.items(selector, may_list=False)
        if others:
            self.fail("Only the response can be several columns.", "Give one for each other job.")
        if len(found := self.headers.named(first)) != 1:
            self._refuse(first, found)
        return self._claim(found[0])

    def items(self, selectors: Selectors, may_list: bool = True) -> list[Selector]:
        """A text is a list only if it is no header."""
        items: list[Selector] = []
        for each in selectors if isinstance(selectors, tuple) else (selectors,):
            is_list = may_list and isinstance(each, str) and "," in each
            is_list = is_list and not (self.headers.named(each) or self.headers.span(str(each)))
            parts = [part for part in str(each).split(",") if part.strip()] if is_list else []
            items += parts or [each]
        return items

    def is_one(self, selectors: Selectors) -> bool:
        first, *others = self.items(selectors)
        return not others and len(self.headers.named(first)) == 1

    def claim_several(self, selectors: Selectors) -> list[int]:
        """In the order given, each header with the columns that it is merged over.

        A span or a pattern passes over columns that have another job.
        """
        chosen: dict[int, None] = {}
        owners = merged_under(self.columns)
        for item in self.items(selectors):
            found = self.headers.named(item)
            if found and not self.headers.are_alike(found):
                self._refuse(item, found)
            if not found and isinstance(item, str):
                found = self.headers.span(item) or self.headers.fitting(item)
                found = [column for column in found if column in self.left]
            if not found:
                self._refuse(item, found)
            if len(found) > 1:
                self._refuse_tables_side_by_side()
            last = str(item).rpartition(":")[2].strip()
            ends_at_position = last.isdecimal() and not self.headers.matching(last)
            for column in found:
                chosen[column], after = None, column + 1
                while not ends_at_position and after in self.left and owners[after] == column:
                    chosen[after], after = None, after + 1
        return list(map(self._claim, chosen))

    def _refuse_tables_side_by_side(self) -> None:
        """Under the headers x, y, x, y each y has an x of its own, and so is no replicate."""
        for column in sorted(self.claimed):
            if len(alike := self.headers.matching(self.headers.texts[column])) > 1:
                if max(alike) - min(alike) >= len(alike):
                    name = shown(self.columns[column].name)
                    self.fail(
                        f"More than one column is called {name!r}, as if each curve had its own.",
                        "Choose the columns to fit by position.",
                    )

    def claim_groups(self, selectors: Selectors, variables: set[int]) -> tuple[int, ...]:
        """A column that names the groups may be a variable too, as a dose is."""
        self.claimed -= variables
        columns = []
        for item in self.items(selectors):
            is_word = str(item).strip() == HEADER_WORD and not self.headers.named(item)
            columns.append(HEADER if is_word else self.claim(item))
        self.claimed |= variables
        return tuple(dict.fromkeys(columns))
