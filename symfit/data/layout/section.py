"""A stretch of a file whose rows of values belong together: a table, or some details."""

from __future__ import annotations

from collections import Counter, deque

from symfit.data.layout.names import could_name
from symfit.data.layout.row import Row, is_value, needed_cells, usual_kinds
from symfit.data.layout.skim import CONTEXT
from symfit.data.layout.summary import is_summary_label
from symfit.data.table import Kind


class Section:
    """Only its ends are kept."""

    def __init__(self, start: int, lead: list[Row]) -> None:
        self.start = start  # the line of its title
        self.lead = lead  # the rows from there to its first values
        self.head: list[Row] = []
        self.tail: deque[Row] = deque(maxlen=2 * CONTEXT)
        self.count = 0
        self.unbroken = 0  # rows since the last interruption
        self.unread: list[Row] = []  # times at its end that have no readings
        self.below: list[Row] = []  # words from its end to the next section's title
        self.meets_details = False  # more labelled rows follow with no blank line between
        self._kinds: list[Kind | None] | None = None

    def add(self, row: Row) -> None:
        if len(row.cells) == 1 == row.value_count and self._expects_more():
            self.unread.append(row)
            return
        for own in (*self.unread, row):
            if len(self.head) < CONTEXT:
                self.head.append(own)
            self.tail.append(own)
            self.count += 1
            self.unbroken += 1
        self.unread.clear()
        if self.count <= 2 * CONTEXT or self.count % CONTEXT == 0:
            self._kinds = None

    def _expects_more(self) -> bool:
        return self.count > 1 and needed_cells(self.kinds) > 1 and self.header is not None

    @property
    def ends(self) -> list[Row]:
        return self.head + [row for row in self.tail if row.line > self.head[-1].line]

    @property
    def kinds(self) -> list[Kind | None]:
        if self._kinds is None:
            rows = [row for row in self.ends if row.value_count]
            widths = Counter(len(row.cells) for row in rows)
            width = max(widths, key=lambda width: (widths[width], width))
            self._kinds = usual_kinds([row for row in rows if len(row.cells) == width])
        return self._kinds

    @property
    def is_labelled(self) -> bool:
        return next(filter(None, self.kinds), None) == "text"

    @property
    def words_above(self) -> list[Row]:
        return [row for row in self.lead if row.filled and not row.is_comment]

    @property
    def header(self) -> Row | None:
        """A line of words just above that could name its columns. The layout has the last say."""
        named = (row for row in self.words_above[-3:] if could_name(row, self.kinds))
        return max(named, key=lambda row: (len(set(row.cells)), row.line), default=None)

    @property
    def size(self) -> float:
        width = sum(map(is_value, self.kinds))
        return self.count * (0.01 if width == 1 and self.is_labelled else width)

    @property
    def is_statistics(self) -> bool:
        return all(is_summary_label(row.cell(row.first_field)) for row in self.head)

    @property
    def is_table(self) -> bool:
        """Whether this is more than some details, such as `Gain,2`."""
        width = sum(map(is_value, self.kinds))
        if width == 1:
            return self.count > 2 and self._has_own_header()
        if self.is_labelled:
            return self.count > 2 or (self.count == 2 and (width > 2 or self._has_own_header()))
        rows = sum(not row.is_labelled and row.value_count > 1 for row in self.head)
        return rows > 1 or self.count > CONTEXT or (rows == 1 and self._has_own_header())

    @property
    def may_be_settings(self) -> bool:
        """Settings for each channel have a label in front, and no name for each column."""
        if sum(map(is_value, self.kinds)) == 1:
            return True
        header = self.header
        return self.is_labelled and not (header and len(set(header.cells) - {""}) > 2)

    def _has_own_header(self) -> bool:
        """One that is not just the last of some details in words."""
        header = self.header
        if header is None or any(":" in row.cells[0] for row in (header, *self.head[:3])):
            return False
        before = [row for row in self.lead if row.line == header.line - 1]
        return all(row.filled < header.filled or row.is_comment for row in before)
