"""A table that is read before anyone has seen where it ends.

A large file nearly always holds one table, so it gets no pass of its own to prove that. The
survey goes along with the first read, and looks closely only at blocks that Arrow declines.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from symfit.data.formats.text.conversion import Part
from symfit.data.formats.text.lines import Span, within
from symfit.data.formats.text.page import Page
from symfit.data.formats.text.table import Site, TextTable
from symfit.data.table import Kind

# Given the table and its first line once the page is surveyed: its span, or a refusal.
Confirm = Callable[[TextTable, int], Span]


class WatchedTable(TextTable):
    def __init__(self, page: Page, site: Site, confirm: Confirm) -> None:
        super().__init__(site, page.options)
        self._page = page
        self._confirm: Confirm | None = confirm  # until the end is known

    def _settle(self) -> None:
        if self._confirm is not None:
            self._span, self._confirm = self._confirm(self, self._span.first), None

    def _parts(self, wanted: Mapping[int, Kind] | None) -> Iterator[Part]:
        if self._page.is_surveyed:
            self._settle()
            yield from super()._parts(wanted)
            return
        survey = self._page.new_survey()
        survey.feed(*self._page.lines_above(self._span.first))
        held: deque[Part] = deque()
        own, has_ended = None, False
        for part in super()._parts(wanted):
            survey.feed(part.block.data, part.first_line, part.lines * _is_regular(part))
            own = own or survey.section_at(self._span.first)
            if not has_ended:
                held.append(part)
                has_ended = own is not None and own is not survey.sections[-1]
            # The last rows that were seen may yet turn out to be totals.
            while held and own and held[0].first_line + held[0].lines <= own.tail[0].line:
                yield held.popleft()
        self._page.take_sections(survey.finish(), is_whole=True)
        self._settle()
        for part in held:
            last = part.first_line + part.lines - part.block.data.endswith((b"\n", b"\r"))
            if last <= self._span.last and all(last < line for line in self._span.without):
                yield part
            elif part.first_line <= self._span.last:
                pieces = within([part.block.data], part.first_line, self._span)
                yield from self._parts_of(pieces, part.first_line, wanted)


def _is_regular(part: Part) -> bool:
    """Whether Arrow found a number on every line of the block."""
    numbers = (c for c in (part.parsed or {}).values() if isinstance(c, np.ndarray))
    return any(len(values) == part.lines and not np.isnan(values).any() for values in numbers)
