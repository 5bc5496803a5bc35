"""Choose among a page's tables, and among the ways to read each, by what the fit asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, NoReturn

from symfit.data.formats.stacked import TABLE_COLUMN, NumberedTables, StackedTable
from symfit.data.formats.text.lines import Span
from symfit.data.formats.text.page import Page
from symfit.data.formats.text.table import Site, TextTable
from symfit.data.formats.text.watch import WatchedTable
from symfit.data.layout.names import possible_headers
from symfit.data.layout.section import Section
from symfit.data.table import Column, Suits, Table
from symfit.errors import SymfitError, option
from symfit.wording import first_few, plural

_LISTED_TABLES = 12
_LISTED_HEADERS = 8
_NONE_SUITS = ", and the request does not name the columns to fit in any"
# Columns that no request names. With them, two columns of numbers are not x and y by default.
_DECOYS = (Column("\0a", "number"), Column("\0b", "number"))


class _View(NamedTuple):
    """One way to read one table."""

    section: Section
    site: Site
    table: TextTable
    turned: Page | None = None


def _unnamed(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    return tuple(column._replace(name=f"\0{i}") for i, column in enumerate(columns))


def _by_name(suits: Suits, columns: tuple[Column, ...]) -> bool:
    """Whether columns that suit do so for their headers, not only their number and kinds."""
    unnamed = _unnamed(columns)
    return not suits(unnamed) or (suits(columns + _DECOYS) and not suits(unnamed + _DECOYS))


def _if_numbered(suits: Suits, columns: tuple[Column, ...]) -> bool:
    """Whether columns suit once they have one more, called `table`."""
    return suits((*columns, TABLE_COLUMN)) and not suits(columns + _unnamed((TABLE_COLUMN,)))


class _Ways:
    """The ways to read a table, each worked out only when those before it have failed."""

    def __init__(self, page: Page, section: Section, table_at: Callable[[Site], TextTable]) -> None:
        self._page, self.section, self._table_at = page, section, table_at

    @cached_property
    def usual(self) -> _View:
        return self._sideways if self._page.options.transpose else self._upright

    @cached_property
    def _upright(self) -> _View:
        site = self._page.site(self.section)
        return _View(self.section, site, self._table_at(site))

    @cached_property
    def _sideways(self) -> _View:
        from symfit.data.formats.text.sideways import turned

        page = turned(self._page, self.section)
        page.survey()
        if len(page.tables) > 1:
            raise SymfitError(
                f"{self._page.name} holds several tables side by side. Save each by itself."
            )
        site = page.site(page.tables[0])
        return _View(self.section, site, self._table_at(site), page)

    def _under_each_header(self, view: _View) -> Iterator[_View]:
        layout, sep = view.site.layout, view.site.sep
        if len(set(layout.names)) == len(layout.names):  # then none is better, and this is quick
            yield view
        for names in possible_headers(layout.names, layout.heading, layout.body, layout.kinds, sep):
            if names != layout.names:
                site = view.site._replace(layout=replace(layout, names=names))
                yield view._replace(site=site, table=self._table_at(site))
            elif len(set(names)) < len(names):
                yield view

    def as_it_lies(self, suits: Suits) -> _View | None:
        views = self._under_each_header(self.usual)
        return next((view for view in views if suits(view.table.columns)), None)

    def _turned(self, suits: Suits, needs_names: bool) -> Iterator[_View]:
        from symfit.data.formats.text.sideways import may_lie_sideways

        page = self._page
        if not page.options.transpose and may_lie_sideways(page, self.section, needs_names):
            with suppress(SymfitError):  # then it does not lie so
                views = self._under_each_header(self._sideways)
                yield from (view for view in views if suits(view.table.columns))

    def turned_unasked(self, suits: Suits) -> _View | None:
        header = self._page.site(self.section).layout.header
        has_own_names = header is not None and not header.value_count
        views = self._turned(suits, needs_names=True)
        return next(
            (v for v in views if not has_own_names or _by_name(suits, v.table.columns)), None
        )

    def to_be_refused(self, suits: Suits) -> _View:
        """Where no way suits, the one whose headers the binding's refusal should list."""
        # If only its shape speaks for turning a table, that is the user's to say.
        if view := next(self._turned(suits, needs_names=False), None):
            raise SymfitError(
                f"It is not clear which of the {len(self._upright.table.columns):,} columns of "
                f"{self._page.name} to fit. Pass {option('transpose')} if each of its "
                f"{len(view.table.columns):,} rows is a variable, or choose with {option('x')} "
                f"and {option('y')}."
            )
        if self.section.is_labelled and not self._page.site(self.section).layout.header:
            return next(self._turned(lambda columns: True, needs_names=False), self.usual)
        return self.usual


class Choice:
    """`suits` is None where there is no request to go by."""

    def __init__(self, page: Page, suits: Suits | None) -> None:
        self._page, self._suits = page, suits
        self._known: dict[Section, _Ways] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_suits": None, "_known": {}}

    def table(self) -> Table:
        page = self._page
        if not page.is_surveyed and page.options.table is None and not page.options.transpose:
            ways = _Ways(page, page.tables[0], partial(WatchedTable, page, confirm=self._confirm))
            if view := ways.as_it_lies(self._suits) if self._suits else ways.usual:
                return self._with_notes(view, view.table)
        page.survey()
        views, is_numbered = self._decide()
        parts = [self._with_notes(view, view.table, view is views[0]) for view in views]
        for section, _, table, turned in views:
            for note in (
                turned.notes_below(turned.tables[0]) if turned else page.notes_below(section)
            ):
                table.note(note)
        self._note_choice([view.section for view in views], parts[0])
        if len(parts) == 1 and not is_numbered:
            return parts[0]
        numbers = [self._numbers[view.section] for view in views]
        names = [f"{page.name} table {number}" for number in numbers]
        positions = self._common_columns(views, is_numbered)
        if is_numbered:
            return NumberedTables(parts, names, positions, numbers)
        return StackedTable(parts, names, positions)

    def _confirm(self, table: TextTable, first_line: int) -> Span:
        """Once a watched table has been read to its end: is it still the one to use?"""
        section, *others = self._page.listed
        if others:
            (view, *more), is_numbered = self._decide()
            if more or is_numbered or view.turned or view.site.span.first != first_line:
                self._refuse("")
            section = view.section
        if not section.start <= first_line <= section.tail[-1].line:
            self._refuse("")
        for note in self._page.notes_below(section):
            table.note(note)
        self._note_choice([section], table)
        return self._page.span(section, first_line)

    def _ways(self, section: Section) -> _Ways:
        table_at = partial(TextTable, options=self._page.options)
        return self._known.setdefault(section, _Ways(self._page, section, table_at))

    @cached_property
    def _numbers(self) -> dict[Section, int]:
        return {section: number for number, section in enumerate(self._page.listed, 1)}

    def _decide(self) -> tuple[list[_View], bool]:
        """The tables to read, and whether the request needs their numbers as a column."""
        page, asked, suits = self._page, self._page.options.table, self._suits
        sections, main = page.listed, page.tables
        if isinstance(asked, int):
            if asked > len(sections):
                self._refuse(f", so there is no table {asked}")
            sections = main = [sections[asked - 1]]
        found: list[_View] = []
        if suits is not None:
            found, is_sure = self._suiting(sections, main, suits, asked == "all")
            if found and (asked == "all" or (len(found) == 1 and is_sure)):
                return found, False
            if not found and (
                numbered := self._suiting(sections, main, partial(_if_numbered, suits), True)[0]
            ):
                return numbered, True
        if found or (asked != "all" and len(main) > 1):
            self._refuse("" if found or not suits else _NONE_SUITS)
        if suits is not None and len(main) == 1:
            return [self._ways(main[0]).to_be_refused(suits)], False
        return [self._ways(section).usual for section in main], False

    def _suiting(
        self, sections: Sequence[Section], main: Sequence[Section], suits: Suits, is_joined: bool
    ) -> tuple[list[_View], bool]:
        """The tables that the request may mean, and whether it rules the others out."""
        found = {section: self._ways(section).as_it_lies(suits) for section in sections}
        if len(sections) == 1 and (only := found[sections[0]]):
            return [only], True

        def named() -> list[_View]:
            return [v for v in found.values() if v and _by_name(suits, v.table.columns)]

        if not (views := named()):
            for section in sections:
                found[section] = found[section] or self._ways(section).turned_unasked(suits)
            views = named()
        others = [view for section in main if (view := found[section])]
        if views and not (is_joined and all(suits(_unnamed(v.table.columns)) for v in views)):
            return views, True
        by_position = all(suits(view.table.columns + _DECOYS) for view in others)
        return others, len(main) == 1 or by_position

    def _common_columns(self, views: list[_View], is_numbered: bool) -> list[list[int]] | None:
        """Tables with different headers are joined on those they share, or else by position."""
        suits = partial(_if_numbered, self._suits) if is_numbered and self._suits else self._suits
        headers = [[column.name for column in view.table.columns] for view in views]
        if suits is None or all(own == headers[0] for own in headers):
            return None
        first = views[0].table.columns
        shared = [c for c in first if all(own.count(c.name) == 1 for own in headers)]
        if len(set(map(len, headers))) == 1 and suits(_unnamed(first)):
            if len(shared) < len(first):
                return [list(range(len(first)))] * len(views)
        elif not (shared and suits(tuple(shared)) and _by_name(suits, tuple(shared))):
            return None
        return [[own.index(column.name) for column in shared] for own in headers]

    def _with_notes(self, view: _View, table: TextTable, is_first: bool = True) -> TextTable:
        page = self._page
        if view.site.layout.doubt:
            raise SymfitError(f"{view.site.text.file.name} {view.site.layout.doubt}")
        notes = page.notes + (view.turned or page).notes_above(view.site)
        if view.turned:
            lines = f"{page.text.line_word}s {self._extent(view.section)}"
            notes.append(f"read {lines} with a row for each variable")
        for note in notes if is_first else ():
            table.note(note)
        return table

    def _note_choice(self, sections: list[Section], table: TextTable) -> None:
        count, numbers = len(self._page.listed), [self._numbers[section] for section in sections]
        if len(sections) == 1 < count:
            lines = f"{self._page.text.line_word}s {self._extent(sections[0])}"
            other = (
                f"; {option('table')} chooses another" if self._page.options.table is None else ""
            )
            table.note(f"read table {numbers[0]} of {count} ({lines}){other}")
        elif len(sections) < count:
            left_out = sorted(set(range(1, count + 1)).difference(numbers))
            table.note(f"left out table {_some(list(map(str, left_out)))}, of other columns")

    def _extent(self, section: Section) -> str:
        site = self._page.site(section)
        header = site.layout.header
        first = header.line if header and header.line >= section.start else site.span.first
        return f"{first}-{site.span.last}"

    def _title(self, section: Section, site: Site) -> str:
        """The line that tells a table from others with the same headers."""
        top = site.layout.header.line if site.layout.header else site.span.first
        titles = [
            r for r in section.lead if r.line < top and any(map(str.isalnum, "".join(r.cells)))
        ]
        if not titles or site.text is not self._page.text:
            return ""
        return f", below {self._page.describe(titles[0] if section.start > 1 else titles[-1])}"

    def _refuse(self, problem: str) -> NoReturn:
        page, lines = self._page, []
        for number, section in enumerate(page.listed[:_LISTED_TABLES], 1):
            _, site, table, _ = self._ways(section).usual
            headers = _some([repr(column.name[:30]) for column in table.columns])
            title = self._title(section, site)
            lines.append(
                f"\n  {number}. {page.text.line_word}s {self._extent(section)}, {int(site.rows):,} "
                f"rows by {len(table.columns):,} columns: {headers}{title}"
            )
        count = len(page.listed)
        if count > _LISTED_TABLES:
            lines.append(f"\n  and {count - _LISTED_TABLES:,} more")
        raise SymfitError(
            f"{page.name} holds {plural(count, 'table')}{problem}. Choose one with "
            f"{option('table', 1)}, join them with {option('table', 'all')}, or fit each with "
            f"{option('by', 'table')}.{''.join(lines)}"
        )


def _some(items: list[str]) -> str:
    return first_few(items, _LISTED_HEADERS)
