"""Decide whether the rows after an interruption go on with a table, or start another.

Where that is unclear they go on: a faulty row then fails with its line, and no rows vanish.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from symfit.data.layout.names import could_name
from symfit.data.layout.row import (
    RULE,
    Row,
    cells_of,
    either_number,
    needed_cells,
    usual_kinds,
)
from symfit.data.layout.section import Section

_SWEEP = 3  # rows in order that show a sweep
_STEPS = 3  # a faulty row or two leaves a jump of up to so many steps

# How the first column that varies gets across the interruption.
Course = Literal["in step", "onward", "back", "afresh", "unknown"]


def starts_another(section: Section, gap: Sequence[Row], run: Sequence[Row]) -> bool:
    """`gap` has no values, and `run` is the first rows of values after it."""
    has_blank = any(not row.filled for row in gap)
    comments = [row for row in gap if row.is_comment]
    words = [row for row in gap if "text" in row.kinds and not row.is_comment]
    words = [row for row in words if not re.fullmatch(RULE, "".join(row.cells))]
    if not (words or comments) and len(run) == 1:
        return False
    if _has_other_width(section, run):
        return bool(words) or len(run) > 1
    is_titled = not all(_is_faulty_row(section, row, run) for row in words)
    if (is_titled or has_blank) and _has_other_labels(section, run, is_titled):
        return True
    header = section.header
    course = _course(section, run)
    is_afresh = course == "afresh" and min(section.unbroken, len(run)) >= _SWEEP

    if header and any(row.cells == header.cells for row in words):
        is_bare = len(gap) <= len(section.words_above) and _repeats(gap, section.lead[-len(gap) :])
        return has_blank or not is_bare or course not in ("in step", "onward")  # or a new page
    if is_titled:
        if has_blank or any(len(row.cells) < needed_cells(section.kinds) for row in words):
            return has_blank or len(words) > 1 or is_afresh or course == "back"
        if section.is_labelled:  # a row of words is one more label, unless it starts as the header
            return header is not None and any(row.cells[0] == header.cells[0] for row in words)
        is_named = any(could_name(row, section.kinds) for row in words)
        return is_afresh or (is_named and course != "in step" and section.count >= _SWEEP)
    is_numbered_again = run[0].value_count > 2 and run[0].cells == section.head[0].cells
    if words:
        return has_blank and (is_afresh or is_numbered_again)
    is_same_topic = _repeats_topic(section, comments)
    if header:
        return is_afresh and (is_same_topic or run[0].is_detail > section.is_labelled)
    return is_afresh or is_same_topic or is_numbered_again


def _repeats(rows: Sequence[Row], earlier: Sequence[Row]) -> bool:
    return [row.cells for row in rows] == [row.cells for row in earlier]


def _repeats_topic(section: Section, comments: Sequence[Row]) -> bool:
    """`# Region: 2` below `# Region: 1`."""

    def topics(rows: Sequence[Row]) -> set[str]:
        texts = (" ".join(row.cells) for row in rows if row.is_comment)
        return {re.sub(r"[:=].*|[\W\d]", "", text) for text in texts} - {""}

    return not topics(comments).isdisjoint(topics(section.lead))


def _has_other_width(section: Section, run: Sequence[Row]) -> bool:
    old, new = section.kinds, usual_kinds(run)
    return needed_cells(new) > len(old) or len(new) < needed_cells(old)


def _has_other_labels(section: Section, run: Sequence[Row], is_titled: bool) -> bool:
    """Whether labels in front come or go. Any other column may turn to words, such as `ND`."""
    old, new = section.kinds, usual_kinds(run)
    field = next((field for field, kind in enumerate(old) if kind), 0)
    if field >= len(new) or new[field] == old[field]:
        return is_titled and "text" in new[:field]
    if is_titled:
        return new[field] is not None or section.is_labelled
    # With only a blank line between, the column may be of labels that are sometimes numbers.
    earlier = {row.is_labelled for row in section.ends[1:]}
    later = {row.is_labelled for row in run}
    if new[field] is None or len(later) > 1 or len(earlier) > 1 or earlier == later:
        return False
    if section.is_labelled:
        return section.header is None or all(row.is_detail for row in section.ends)
    return all(row.is_detail for row in run) and len({row.cells[0] for row in run}) == len(run)


def _is_faulty_row(section: Section, row: Row, run: Sequence[Row]) -> bool:
    """`ERR,ERR`, or a label whose values are blank or words."""
    if len(row.cells) < needed_cells(section.kinds):
        return False
    words = row.misfits(section.kinds)
    if len(words) > 1 and len(set(words)) == 1 and (words[0].isupper() or row.filled == len(words)):
        return True
    labels = {other.cells[0] for other in (*section.tail, *run) if other.is_labelled}
    return not words or row.cells[0] in labels - {""}


def _course(section: Section, run: Sequence[Row]) -> Course:
    kinds = section.kinds
    before = list(section.tail)[-section.unbroken :]
    before = [row for row in before if row.value_count and not row.misfits(kinds)]
    after = [row for row in run if not row.misfits(kinds)]
    for field in range(len(after[0].cells) if before and after else 0):
        if len(set(cells_of([*before, after[0]], field))) > 1:
            return _course_of(*(cells_of(rows, field) for rows in (section.head, before, after)))
    return "unknown"


def _course_of(opening: list[str], before: list[str], after: list[str]) -> Course:
    numbers = [number for number in map(either_number, before + after) if number is not None]
    is_numeric = len(numbers) == len(before + after)
    keys: list[Any] = numbers if is_numeric else list(map(_natural, before + after))
    earlier, later = keys[: len(before)], keys[len(before) :]
    rises, goes_on_rising = ({a < b for a, b in pairwise(s) if a != b} for s in (earlier, later))
    if after[0] in opening[:2] and after[1:2] and after[1] in opening[1:3] and after[0] != after[1]:
        return "afresh"
    if len(rises) > 1:
        return "unknown"
    if later[0] == earlier[-1] or rises <= {earlier[-1] < later[0]}:
        steps = [abs(b - a) for a, b in pairwise([*earlier, later[0]])] if is_numeric else []
        return "in step" if steps[1:] and steps[-1] <= _STEPS * max(steps[:-1]) else "onward"
    is_near_start = is_numeric and abs(later[0] - earlier[0]) < abs(later[0] - earlier[-1])
    return (
        "afresh"
        if goes_on_rising == rises and (is_near_start or after[0] in opening[:2])
        else "back"
    )


def _natural(cell: str) -> list[tuple[int, str]]:
    """A key that puts S2 before S10, and times in their order."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.findall(r"\d+|\D+", cell)]
