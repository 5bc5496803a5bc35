"""Divide a file into sections as its blocks go by, in memory that its rows do not add to."""

from __future__ import annotations

from symfit.data.layout.breaks import starts_another
from symfit.data.layout.dialect import Dialect
from symfit.data.layout.names import are_units
from symfit.data.layout.row import Row, are_alike, is_value
from symfit.data.layout.section import Section
from symfit.data.layout.skim import CONTEXT, Skimmed, Skimmer
from symfit.errors import SymfitError, option

MAX_SECTIONS = 20_000
_LOOK_AHEAD = 8  # rows that show the shape of what follows an interruption
_LONGEST_GAP = 1000  # lines between two sections that are kept


class Survey:
    def __init__(self, name: str, dialect: Dialect, first_line: int) -> None:
        self._name, self._dialect, self._first_line = name, dialect, first_line
        self.sections: list[Section] = []
        self._gap: list[Row] = []  # rows without values since the last with some
        self._run: list[Row] = []  # rows of values after the gap, not yet given to a section

    def feed(self, data: bytes, line: int, regular_lines: int = 0) -> None:
        for row in Skimmer(self._dialect, self._is_headed).skim(data, line, regular_lines):
            if isinstance(row, Skimmed):
                self._place_run()
                self.sections[-1].count += row.count
                self.sections[-1].unbroken += row.count
            elif row.value_count and not row.is_remark:
                self._add_values(row)
            else:
                self._place_run()
                self._add_other(row)

    def finish(self) -> list[Section]:
        self._place_run()
        if self.sections:
            self.sections[-1].below += self._gap
        self._gap = []
        return self.sections

    def section_at(self, line: int) -> Section | None:
        return next((section for section in self.sections if section.tail[-1].line >= line), None)

    def _is_headed(self) -> bool:
        return self.sections[-1].header is not None

    def _add_values(self, row: Row) -> None:
        if self.sections and not self._gap:
            self.sections[-1].add(row)
            return
        self._run.append(row)
        if len(self._run) == _LOOK_AHEAD:
            self._place_run()

    def _add_other(self, row: Row) -> None:
        if self.sections and not self._gap and row.cells and not row.is_comment:
            section = self.sections[-1]
            if (row.filled or row.cells == [""]) and not row.misfits(section.kinds):
                section.add(row)  # all of its values are missing
                return
        self._gap.append(row)
        if len(self._gap) > 2 * _LONGEST_GAP:
            del self._gap[CONTEXT:-_LONGEST_GAP]

    def _place_run(self) -> None:
        if not self._run:
            return
        gap, run, self._gap, self._run = self._gap, self._run, [], []
        if not self.sections:
            self.sections.append(Section(self._first_line, gap))
        elif starts_another(self.sections[-1], gap, run):
            self._start_section(gap, run[0])
        self.sections[-1].unbroken = 0
        for row in run:
            self.sections[-1].add(row)

    def _start_section(self, gap: list[Row], first: Row) -> None:
        last = self.sections[-1]
        if last.count == 1 and all(row.filled and are_units(row) for row in gap):
            # Some of the names above these units are numbers.
            self.sections[-1] = Section(last.start, last.lead + last.head + gap)
            return
        if len(self.sections) == MAX_SECTIONS:
            raise SymfitError(
                f"{self._name} has more than {MAX_SECTIONS:,} tables or blocks of details. Save "
                f"them as one table, with a column of labels for {option('by')}."
            )
        blank = next((i for i, row in enumerate(gap) if not row.filled), 0)
        is_header_apart = not any(row.filled for row in gap[blank:])
        cut = 0 if is_header_apart else blank
        last.below = gap[:cut]
        last.meets_details = first.is_detail and all(row.filled for row in gap)
        self.sections.append(Section(gap[cut].line, gap[cut:]))


def tables_among(sections: list[Section]) -> tuple[list[Section], list[Section]]:
    """The tables, and apart from them the smaller blocks that may be an instrument's settings."""
    largest = max(sections, key=lambda section: section.size)
    alike = {largest, *(s for s in sections if not s.is_statistics and _is_like(s, largest))}
    tables = [s for s in sections if s in alike or (s.is_table and not s.is_statistics)]
    plain = max((table.size for table in tables if not table.may_be_settings), default=0)
    minor = {s for s in tables if s.may_be_settings and s.size <= plain} - alike
    return [s for s in tables if s not in minor], [s for s in tables if s in minor]


def _is_like(section: Section, largest: Section) -> bool:
    """Whether a block, however short, is one more of the same sort as the largest."""
    own, other = section.header, largest.header
    if own and other and own.cells == other.cells:
        return True
    if not are_alike(section.kinds, largest.kinds):
        return False
    if section.is_labelled and sum(map(is_value, largest.kinds)) == 1:  # as details are
        labels = {row.cells[0] for row in largest.ends}
        return section.count > 1 and section.head[0].cells[0] in labels
    return section.count > 2 or section.start > largest.start
