"""Find where a table's data end: above its summary rows, closing remarks and details."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from symfit.data.layout.row import (
    ALMOST_A_NUMBER,
    RULE,
    Kinds,
    Row,
    cells_of,
    is_value,
    needed_cells,
)
from symfit.data.layout.section import Section
from symfit.data.layout.skim import CONTEXT
from symfit.data.layout.summary import (
    FEWEST_ROWS,
    breaks_pattern,
    is_certain_label,
    is_likely_label,
    is_summary_label,
    looks_unlike,
    starts_as_summary,
)

# Whether a row's numbers, given its label's field, are one statistic of the rows up to a line.
# The flag says that the row may well tie with their smallest or largest.
SumsUp = Callable[[Row, int, int, bool], bool]


class Ending(NamedTuple):
    last: int  # the last line of data
    summaries: list[Row]  # some may lie above that line
    others: list[Row]  # remarks and details


def find_ending(section: Section, sums_up: SumsUp) -> Ending:
    kinds = section.kinds
    adjoining = list(takewhile(lambda row: row.filled, section.below))[:CONTEXT]
    rows = section.ends + [row for row in adjoining if not (row.is_comment or section.unread)]
    start = len(rows)
    while start > 1 and _is_remark(rows[start - 1], rows[: start - 1], kinds):
        start -= 1
    start = _details_start(rows, start, section)
    summaries = _summaries(rows[:start], kinds, sums_up)
    kept = [row for row in rows[:start] if row not in summaries]
    after = rows[len(section.ends) :] + section.unread + section.below
    others = {row.line: row for row in rows[start:] + after if row.filled and not row.is_comment}
    last = kept[-1].lines[-1]
    return Ending(last, summaries, [others[line] for line in sorted(others) if line > last])


def _is_remark(row: Row, earlier: Sequence[Row], kinds: Kinds) -> bool:
    if not row.filled:
        return False
    position = row.first_field
    label = row.cells[position]
    is_short = len(row.cells) < needed_cells(kinds)
    if row.kinds[position] != "text":  # a run that was stopped may end inside a row
        is_cut = is_short and row.value_count == row.filled and len(earlier) > 2
        return is_cut and len(earlier[-1].cells) >= needed_cells(kinds)

    fits = not row.misfits(kinds) and len(row.cells) >= len(kinds)
    follows_gap = len(earlier) > 1 and (
        row.line - earlier[-1].line > 1 == earlier[1].line - earlier[0].line
    )
    if row.holds_value(kinds):
        if is_summary_label(label):
            return False
        is_detail = label.endswith(":") or (follows_gap and not re.search(r"\d", label))
        is_out_of_place = kinds[position : position + 1] == [None] and row.misfits(kinds)
        return not fits and bool(is_detail or is_out_of_place or (is_short and row.is_detail))
    if fits:  # a label whose values are missing, unless it reads as a remark
        is_prose = follows_gap or ":" in label or label.count(" ") > 2
        return row.filled == 1 and (is_prose or is_certain_label(label))
    if re.fullmatch(ALMOST_A_NUMBER, label):
        return row.filled == 1 and re.search(r" [^\W\d]{4}", label) is not None  # "6 rows"
    if follows_gap or ":" in label or re.fullmatch(f"{RULE}|```|[(*].*", label):
        return True
    # Words where the values belong, as in `Oslo,broken` or `ERR,ERR`, are a faulty row.
    if kinds[position : position + 1] == ["text"]:
        return row.filled == 1 or (is_short and row.filled == 2)
    return " " in label or len(set(row.cells) - {""}) > 1 or row.filled < sum(map(is_value, kinds))


def _details_start(rows: Sequence[Row], start: int, section: Section) -> int:
    """Among details in words, `Gain,5` is one more, though alone it would be a faulty row."""
    if section.is_labelled:
        return start
    top = start
    while top > 1 and rows[top - 1].is_labelled and rows[top - 1].value_count < 2:
        top -= 1
    has_words = any(not row.value_count and row.filled > 1 for row in rows[top:])
    while top < start and is_summary_label(rows[top].cell(rows[top].first_field)):
        top += 1
    is_among_words = section.meets_details or (has_words and len(rows) - top > 1)
    return min(top, start) if is_among_words else start


def _summaries(rows: list[Row], kinds: Kinds, sums_up: SumsUp) -> list[Row]:
    """Judge each of the last rows whose labels are known, or unlike those of the data."""
    tops = range(max(len(rows) - CONTEXT, 1), len(rows))
    if _label_field(rows[-1], kinds) is None:
        return []

    def are_odd(top: int) -> bool:
        labels = [row.cell(_label_field(row, kinds) or 0) for row in rows[top:]]
        unknown = [label for label in labels if label and not is_summary_label(label)]
        is_a_group = len(set(unknown)) < len(unknown)
        return not is_a_group and all(_is_odd(row, rows[:top], kinds) for row in rows[top:][::-1])

    top = next(filter(are_odd, tops), len(rows))
    found: list[Row] = []
    last_data = rows[top - 1].lines[-1]
    for row in rows[top:]:
        field = _label_field(row, kinds) or 0
        label = row.cell(field)
        cannot_be_data = bool(label) and kinds[field] != "text"
        above = cells_of(rows[:top], field)
        is_sure = is_certain_label(label) or (
            is_likely_label(label) and top >= FEWEST_ROWS and breaks_pattern(label, above)
        )
        is_known = (is_sure and field < needed_cells(row.kinds)) or (
            _sounds_like_summary(label) and (cannot_be_data or bool(found))
        )
        # A last group that was stopped after one row often starts where the others did.
        may_tie = not (found or cannot_be_data or looks_unlike(label, above))
        if is_known or (found and cannot_be_data) or sums_up(row, field, last_data, may_tie):
            found.append(row)
        elif not found:
            last_data = row.lines[-1]
    return found


def _label_field(row: Row, kinds: Kinds) -> int | None:
    """Where a row has its label: words ahead of a number, a known word behind, or a blank."""
    ahead = row.kinds[: min(needed_cells(row.kinds), len(kinds))]
    if "text" in ahead:
        field = ahead.index("text")
        return field if kinds[field] == "text" or row.is_labelled else None
    for field, (cell, kind) in enumerate(zip(row.cells, kinds)):
        if ahead and kind == "text" and _sounds_like_summary(cell):
            return field
    first = next((field for field, kind in enumerate(kinds) if kind), 0)
    return first if ahead and not row.cell(first) else None


def _sounds_like_summary(label: str) -> bool:
    return is_summary_label(label) or starts_as_summary(label)


def _is_odd(row: Row, earlier: Sequence[Row], kinds: Kinds) -> bool:
    field = _label_field(row, kinds)
    if field is None:
        return False
    label, above = row.cell(field), cells_of(earlier, field)
    if label in above:
        return False
    if kinds[field] != "text" or _sounds_like_summary(label):
        return True
    return len(above) >= FEWEST_ROWS and breaks_pattern(label, above)
