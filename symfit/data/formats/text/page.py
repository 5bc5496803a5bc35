"""A text file or a sheet: the tables on it, and where each of them lies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from symfit.data.formats.file import File
from symfit.data.formats.text import content
from symfit.data.formats.text.lines import END, SAMPLE_LINES, Span, Text
from symfit.data.formats.text.table import Site, TextTable
from symfit.data.layout.dialect import describe, find_dialect, split_rows
from symfit.data.layout.footer import Ending, find_ending
from symfit.data.layout.heading import Layout, find_layout
from symfit.data.layout.row import Row, are_alike, needed_cells
from symfit.data.layout.section import Section
from symfit.data.layout.summary import is_one_statistic, statistics
from symfit.data.layout.survey import Survey, tables_among
from symfit.data.table import Floats, ReadOptions
from symfit.errors import SymfitError, option

# A file of this size is surveyed in a few milliseconds. A larger one is watched while it is read.
SURVEYED_BYTES = 1 << 20
_FEWEST_SAMPLED = 50  # lines of each table, where there are hundreds


class Page:
    def __init__(self, file: File, options: ReadOptions, line_word: str = "line") -> None:
        self.name, self.options = file.name, options
        self.notes: list[str] = []
        encoding = options.encoding or content.detect_encoding(file)
        if not options.encoding and not encoding.startswith("utf"):
            self.notes.append(f"read as {encoding}; pass {option('encoding')} if names look wrong")
        self.text = Text(file, encoding, line_word)
        self._start = 1 + (options.skip or 0)
        self._head, is_whole = self.text.sample(Span(self._start))
        self._dialect = find_dialect(file.name, self._head.decode(errors="replace"), options)
        self.sep = self._dialect.sep
        self._head_end = END if is_whole else self._start + content.count_lines(self._head) - 1
        self.is_surveyed = False
        if is_whole or file.text_size(self._head) > SURVEYED_BYTES:
            survey = self.new_survey()
            survey.feed(self._head, self._start)
            self.take_sections(survey.finish(), is_whole)
        if not is_whole and (file.text_size(self._head) <= SURVEYED_BYTES or not self._is_open()):
            self.survey()

    def _is_open(self) -> bool:
        """Whether the first lines show one table, which goes on past them."""
        last = self._sections[-1]
        return self.tables == [last] and not (last.below or last.unread)

    def new_survey(self) -> Survey:
        return Survey(self.name, self._dialect, self._start)

    def lines_above(self, line: int) -> tuple[bytes, int]:
        """The text ahead of a line of the sample, and the line that it starts at."""
        return self._head[: content.line_starts(self._head)[line - self._start]], self._start

    def survey(self) -> None:
        """Find every table, which takes a pass over the text."""
        if not self.is_surveyed:
            survey, line = self.new_survey(), self._start
            pieces = self.text.pieces(content.BLOCK_BYTES, Span(line))
            for block in content.cut_blocks(self.name, pieces, self.sep):
                survey.feed(block.data, line)
                line += content.count_lines(block.data)
            self.take_sections(survey.finish(), is_whole=True)

    def take_sections(self, sections: list[Section], is_whole: bool) -> None:
        self._sections, self.is_surveyed = sections, is_whole
        self.tables, minor_tables = tables_among(sections)
        self.listed = self.tables + minor_tables
        self._sites: dict[Section, Site] = {}
        self._endings: dict[Section, Ending] = {}
        # A later run may go without the header of the one before.
        self._headed_before: dict[Section, Section | None] = {}
        headed = None
        for section in sorted(self.listed, key=lambda section: section.start):
            self._headed_before[section] = headed
            headed = section if section.header or headed is None else headed
        self._indices = {section: i for i, section in enumerate(sections)}
        if is_whole and len(self.listed) > 2:
            self.text.remember(section.start for section in sections)

    def site(self, section: Section) -> Site:
        if section not in self._sites:
            span = self.span(section, section.start) if self.is_surveyed else Span(section.start)
            self._sites[section] = self._site(section, span)
        return self._sites[section]

    def span(self, section: Section, first: int) -> Span:
        """From a line to the end of the section's data."""
        last, summaries, _ = self.ending(section)
        return Span(
            first, last, tuple(line for row in summaries for line in row.lines if line < last)
        )

    def ending(self, section: Section) -> Ending:
        if section not in self._endings:
            self._endings[section] = find_ending(section, partial(self._sums_up, section))
        return self._endings[section]

    def _site(self, section: Section, span: Span) -> Site:
        """Lay out a section, as far as the span goes."""
        headed = self._headed_before[section]
        span = span if headed else span._replace(first=self._start)
        layout, is_whole = self._layout(section, span)
        if headed and layout.header is None:
            above = self.site(headed).layout
            if are_alike(above.kinds, layout.kinds):
                layout = replace(layout, header=above.header, names=above.names)
        rows: float = len(layout.body) if is_whole else section.count
        if not self.is_surveyed:
            rows = len(layout.body) * self.text.file.text_size(self._head) / len(self._head)
        span = span._replace(first=layout.body[0].line)
        return Site(self.text, self.sep, layout, span, is_whole, rows)

    def _layout(self, section: Section, span: Span) -> tuple[Layout, bool]:
        """And whether it has all of the span's rows."""
        rows, is_first = self._dialect.rows, span.first == self._start
        if is_first:
            is_whole = span.last <= self._head_end and self.is_surveyed
            rows = [row for row in rows if row.line <= span.last and row.line not in span.without]
        else:
            most = max(min(SAMPLE_LINES, 10 * SAMPLE_LINES // len(self.listed)), _FEWEST_SAMPLED)
            data, is_whole = self.text.sample(span, most + section.head[0].line - span.first)
            split = split_rows(data.decode(errors="replace"), self.sep, span.first, check=False)
            rows = list(map(self._dialect.lexicon.apply, split))
        starts_here = is_first and self.options.skip is not None
        title = section.start if section.header and not starts_here else span.first
        is_cut = any(row.filled for row in self._dialect.rows[len(rows) :]) or span.without
        layout: Layout | None = self._dialect.layout
        if title != self._start or is_cut or not is_first:
            layout = find_layout(rows, self.sep, starts_here, title)
        if layout is None:
            raise SymfitError(
                f"{self.name} has no rows of numbers near {self.text.line_word} {span.first}. "
                f"Pass {option('skip')} to start at its table."
            )
        return layout, is_whole

    def _sums_up(
        self, section: Section, row: Row, label_field: int, last_data: int, may_tie: bool
    ) -> bool:
        """Read the data with this row after them, so that its numbers mean what theirs do."""
        between = tuple(
            n for other in section.tail for n in other.lines if last_data < n < row.line
        )
        site = self._site(section, Span(section.start, row.lines[-1], between))
        table = TextTable(site, self.options)
        # A number ahead of the label may only count the rows.
        first = label_field if label_field < needed_cells(row.kinds) else 0
        cells = {
            column: row.cells[field]
            for column, field in enumerate(site.layout.fields)
            if first <= field < len(row.cells) and row.kinds[field] == "number"
        }
        own: list[Floats] = []

        def above() -> Iterator[list[Floats]]:
            for chunk in table.numbers(list(cells)):
                if len(chunk[0]):
                    yield own[:]
                    yield [values[:-1] for values in chunk]
                    own[:] = [values[-1:] for values in chunk]

        try:
            with np.errstate(all="ignore"):
                found = statistics(above()) if cells else {}
                label, texts = row.cell(label_field), list(cells.values())
                return bool(found) and is_one_statistic(
                    label, texts, np.hstack(own), found, may_tie
                )
        except SymfitError:  # a column with words in it has no statistics
            return False

    def notes_above(self, site: Site) -> list[str]:
        layout, notes = site.layout, []
        if layout.above:
            notes.append(
                f"skipped {self.describe(layout.above[0], len(layout.above))} above the data"
            )
        if layout.header and "number" in layout.header.kinds:
            notes.append(f"took {self.describe(layout.header)} as the header")
        if layout.header and sum(map(bool, layout.names)) > layout.header.filled:
            notes.append(f"gave each name on {self.describe(layout.header)} to the blanks after it")
        return notes

    def notes_below(self, section: Section) -> list[str]:
        """Each summary row, and what else lies between the data and the next table."""
        ending = self.ending(section)
        notes = [f"skipped {self.describe(row)} below the data" for row in ending.summaries]
        rows = [row for row in ending.others if row not in ending.summaries]
        count = len(rows)
        for index in range(self._indices[section] + 1, len(self._sections)):
            other = self._sections[index]
            if other in self._headed_before:
                break
            words = [row for row in other.lead + other.below if row.filled]
            rows, count = rows + words + other.head[:1], count + len(words) + other.count
        if rows:
            first = min(rows, key=lambda row: row.line)
            notes.append(f"skipped {self.describe(first, count)} below the data")
        return notes

    def describe(self, first: Row, count: int = 1) -> str:
        return describe(first, count, self.sep, self.text.line_word)
