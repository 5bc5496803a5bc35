"""Tell totals and closing remarks from the last rows of data."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from symfit.data.cells.values import kind_of, parse_number
from symfit.data.layout.heading import ALMOST_A_NUMBER, RULE, Row, holds_value, is_value, misfits
from symfit.data.table import Kind

_TOTAL = (
    r"(?i)(?:grand |sub)?(?:total[es]?|sum|summe|somme|suma|gesamt|totaal|mean|average|mittelwert"
    r"|moyenne|合计|总计|平均值?|合計|итого)(?: ?\(.*\))?[:.]?"
)
_STATISTIC = r"(?i)(?:avg|median|std\.? ?(?:dev)?|sd|min(?:imum)?|max(?:imum)?|count)[:.]?"


def footer_start(rows: Sequence[Row], kinds: Sequence[Kind | None]) -> int:
    """The index in a table's last rows at which the data ends."""
    start = len(rows)
    while start and _is_footer(rows[start - 1], rows[: start - 1], kinds):
        start -= 1
    return start


def _is_footer(row: Row, earlier: Sequence[Row], kinds: Sequence[Kind | None]) -> bool:
    filled = [(position, cell) for position, cell in enumerate(row.cells) if cell]
    if not filled:
        return False
    position, label = filled[0]
    if kind_of(label) != "text":
        return position > 0 and _sums_up(row, earlier)

    fits = not misfits(row.cells, kinds) and len(row.cells) >= len(kinds)
    recent = [cell for other in earlier[-8:] for cell in other.cells[position:][:1]]
    if re.fullmatch(_TOTAL, label):  # unless it is one label among others like it
        return not fits or all(other.cells[position:][:1] != [label] for other in earlier)
    if re.fullmatch(_STATISTIC, label):  # alone among labels, SD is South Dakota and Max a name
        return not fits or (label not in recent and any(re.fullmatch(_TOTAL, c) for c in recent))

    follows_gap = len(earlier) > 1 and (
        row.line - earlier[-1].line > 1 == earlier[1].line - earlier[0].line
    )
    if holds_value(row.cells, kinds):
        is_detail = label.endswith(":") or (follows_gap and not re.search(r"\d", label))
        return not fits and (is_detail or _sums_up(row, earlier))
    if fits:  # a label whose values are missing, unless it reads as a remark
        return len(filled) == 1 and (follows_gap or ":" in label or label.count(" ") > 2)
    if re.fullmatch(ALMOST_A_NUMBER, label):
        return len(filled) == 1 and re.search(r" [^\W\d]{4}", label) is not None  # "6 rows"
    if follows_gap or ":" in label or re.fullmatch(f"{RULE}|```|[(*].*", label):
        return True
    # Words where the values belong, as in `Oslo,broken`, are a faulty row.
    if kinds[position : position + 1] == ["text"]:
        return len(filled) == 1
    return " " in label or len(filled) < sum(map(is_value, kinds))


def _sums_up(row: Row, earlier: Sequence[Row]) -> bool:
    numbers = [(i, cell) for i, cell in enumerate(row.cells) if kind_of(cell) == "number"]

    def is_sum(position: int, cell: str, mark: str) -> bool:
        above = (parse_number(c, mark) for r in earlier for c in r.cells[position:][:1])
        return math.isclose(sum(filter(None, above)), parse_number(cell, mark) or math.nan)

    return (len(earlier) > 2 and bool(numbers)) and any(
        all(is_sum(position, cell, mark) for position, cell in numbers) for mark in ".,"
    )
