"""Read the lines above a table as names: units, groups of replicates, comments, several lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from symfit.data.layout.row import (
    RULE,
    Kinds,
    Row,
    cells_of,
    counts_rows,
    either_number,
    is_value,
)

_UNIT = (
    r"(?:[pnµμumcdhkMG]?(?:m|g|s|l|L|A|V|W|J|N|K|M|Pa|Hz|mol|bar|eV|Wh|Ω|[oO]hm)|[hdCF1%‰#-]"
    r"|°\w?|℃|[$€£¥]|[万亿]?元|平方米|米|秒|(?i:min|secs?|hrs?|yrs?|deg\w*|rad|ppm|ppb|rpm|psi|atm"
    r"|(?:minute|hour|day|year|meter|metre|count|unit|bit)s|(?:second|volt|ampere|watt)s?|kelvin"
    r"|celsius|dB|ft|in|lbs?|mph|a\.?u\.?|pcs|k?usd|k?eur|gbp|cny|sq ?ft))(?:\^?-?\d|[²³])?"
)
_UNITS = rf"[(\[].*[)\]]|{_UNIT}(?:[/*·. ]{_UNIT})*(?: vs\.? .*)?"
# Words that join others into a sentence, and that nobody gives a column.
_JOINING_WORDS = (
    "the of on in by from and with for at to is are was were vs vs. versus this per using "
    "der die das und von vom mit für le la les du et avec el los con por"
)
_HEADING_LINES = 4  # a group, a name, a unit and a remark
_ALIKE = 0.25  # replicates differ by less than this share of their sum; a value and its error more


def are_units(row: Row) -> bool:
    units = [cell for cell in row.cells if cell and re.fullmatch(_UNITS, cell)]
    telling = sum(not (len(unit) == 1 and unit.isalpha()) for unit in units)  # V is also a name
    return len(units) == row.filled or 2 * telling >= row.filled


def could_name(row: Row, kinds: Kinds) -> bool:
    """Whether a row names most columns of values, all but the first few, or groups of them."""
    named = [bool(cell) for cell, kind in zip_longest(row.cells, kinds) if is_value(kind)]
    lacks_first = named in ([False, True], [False, False, True, True]) or (
        1 < row.filled == len(row.cells) == len(kinds) - 1
    )
    return 2 * sum(named) > len(named) or lacks_first or bool(_groups(row.cells, kinds))


def is_numbered_header(row: Row) -> bool:
    """`,0,1` from pandas, `country,2019,2020`, or the columns of a plate."""
    first, *rest = row.cells
    if len(rest) < 2 or is_value(row.kinds[0]) or not re.fullmatch(r"[01]|(19|20)\d\d", rest[0]):
        return False
    if rest[0] == "1":
        return not re.search(r"\w", first) and len(rest) > 2 and counts_rows(rest)
    counts_on = all(cell == str(i) for i, cell in enumerate(rest, int(rest[0])))
    return counts_on and (rest[0] == "0") != bool(first)


def numbers_replicates(row: Row, kinds: Kinds) -> bool:
    """`,1,2,3,1,2,3` below the names of the groups."""
    own = [
        (cell, found) for cell, found, kind in zip(row.cells, row.kinds, kinds) if is_value(kind)
    ]
    if len(own) < 3 or is_value(own[0][1]) or not all(cell.isdecimal() for cell, _ in own[1:]):
        return False
    counts = [int(cell) for cell, _ in own[1:]]
    return counts[:2] == [1, 2] and all(b in (1, a + 1) for a, b in pairwise(counts))


def line_up(row: Row, body: Sequence[Row], kinds: Kinds, sep: str) -> list[str] | None:
    """A name for each field; None if one might end up over the wrong field."""
    if row.is_comment:
        return _commented(row, body, len(kinds))
    names = row.cells
    if len(names) > len(kinds) and sep.startswith(" "):
        return _by_position(row, body, len(kinds))  # a title, or names with spaces in them
    one_short = len(names) == len(kinds) - 1 and kinds[-1] and sep != ","  # "," may have split 1,5
    if one_short and (kinds[0] == "text" or counts_rows(cells_of(body, 0))):
        return ["", *names]  # R and pandas give row names no header
    if any(map(is_value, kinds[len(names) :])) and not _groups(names, kinds):
        return _by_position(row, body, len(kinds))
    return names


def _commented(row: Row, body: Sequence[Row], width: int) -> list[str] | None:
    """The `# x,y` that NumPy and gnuplot write, but not a sentence with as many words."""
    first, *rest = row.cells
    if all(name.startswith("#") for name in rest):  # some spectrometers mark every name
        rest = [name.lstrip("# ") for name in rest]
    names = [first.lstrip("# "), *rest]
    stands_alone = len(names) > width or (row.text and not counts_rows(cells_of(body, 0)))
    if stands_alone and not names[0] and rest:  # or else `#` is the name of a column
        del names[0]
    if label := re.match(r"(?i)(?:col|field|label|header)[a-z ]*[:=] *", names[0]):
        names[0] = names[0][label.end() :]
        names = names if names[0] else names[1:]
    placed = _by_position(row, body, width)
    if placed and (len(names) != width or not all(placed)):
        names = placed
    elif row.text and (_is_sentence(names) or names[-1:] == ["data"]):
        return None
    is_detail = any(re.search(r"[:=]( |$)", name) for name in names)
    is_prose = bool(row.text == "" and names and _is_sentence(names[0].split()) and width < 3)
    is_names = len(names) == width and not Row(row.line, names).value_count
    return names if is_names and not (is_detail or is_prose) else None


def _is_sentence(words: list[str]) -> bool:
    joining = _JOINING_WORDS.split()
    inner = words[1:-1] + [word for word in words[:1] if word.lower() in ("the", "this")]
    return any(word.lower() in joining for word in inner) or any(
        re.search(r"[a-z]{4}[.!?]$", word) for word in words[-1:]
    )


def _by_position(row: Row, body: Sequence[Row], width: int) -> list[str] | None:
    """Where columns are aligned, give each phrase to the column that it stands over."""
    text = re.sub(r"^ *#+", lambda mark: " " * len(mark[0]), row.text.expandtabs())
    phrases = list(re.finditer(r"\S+(?: \S+)*", text))
    lines = (list(re.finditer(r"\S+", other.text.expandtabs())) for other in body[:20])
    spans = [
        (min(cell.start() for cell in cells), max(cell.end() for cell in cells))
        for cells in zip(*(cells for cells in lines if len(cells) == width))
    ]
    if len(phrases) < 2 or not spans or any(a[1] > b[0] for a, b in pairwise(spans)):
        return None
    names, field = [""] * width, 0
    for phrase in phrases:
        while field < width and spans[field][1] <= phrase.start():
            field += 1
        under = [i for i in range(field, min(field + 2, width)) if spans[i][0] < phrase.end()]
        if len(under) != 1:
            return None
        names[field] = phrase[0]
        field += 1
    return names


def _groups(names: Sequence[str], kinds: Kinds) -> list[range]:
    """The fields under each name, if all names after the first have unnamed numbers beside them.

    That is how merged headers are saved as text.
    """
    if len(names) >= len(kinds) and all(names):
        return []
    groups: list[range] = []
    for field, (name, kind) in enumerate(zip_longest(names[: len(kinds)], kinds)):
        if name and kind == "number":
            groups.append(range(field, field + 1))
        elif kind == "number" and groups and groups[-1].stop == field:
            groups[-1] = range(groups[-1].start, field + 1)
    first_value = next((field for field, kind in enumerate(kinds) if is_value(kind)), 0)
    groups = [group for group in groups if len(group) > 1 or group.start > first_value]
    if not groups or groups[0].start <= first_value or min(map(len, groups)) < 2:
        return []
    # One name and one blank is more often a column of working that nobody named.
    return groups if len(groups) > 1 or (len(groups[0]) > 2 and len(names) >= len(kinds)) else []


def spread_over_replicates(names: list[str], body: Sequence[Row], kinds: Kinds) -> list[str]:
    """Repeat each group's name over its columns, where those look like replicates."""
    groups, spread, rows = _groups(names, kinds), list(names), body[:20]
    difference = size = 0.0
    for group in groups:
        for field in group[1:]:
            spread[field] = names[group.start]
            pairs = zip(cells_of(rows, group.start), cells_of(rows, field))
            for a, b in (map(either_number, pair) for pair in pairs):
                if a is not None and b is not None:
                    difference, size = difference + abs(a - b), size + abs(a) + abs(b)
    return spread if difference <= _ALIKE * size else names


def _told_apart(names: list[str], lines: list[list[str]]) -> list[str]:
    """Where the names repeat below those of groups, as r1 and r2 do below Control and Drug."""
    counts = Counter(filter(None, names))
    repeated = [field for field, name in enumerate(names) if counts[name] > 1]
    upper = next((line for line in reversed(lines) if line != names), None)
    if not (repeated and upper and all(upper[field] for field in repeated)):
        return names
    if len({(upper[field], names[field]) for field in repeated}) < len(repeated):
        return names
    stems = {re.sub(r"\d+$", "0", names[field]) for field in repeated}
    are_replicates = len(stems) == 1 and stems.pop().endswith("0")
    apart = list(names)
    for field in repeated:
        apart[field] = upper[field] if are_replicates else f"{upper[field]} {names[field]}"
    return apart


def possible_headers(
    names: list[str], heading: Sequence[Row], body: Sequence[Row], kinds: Kinds, sep: str
) -> list[list[str]]:
    """What a header of several lines may call the columns, the best first."""
    lines: list[list[str]] = []
    for row in reversed(heading):
        if re.fullmatch(RULE, "".join(row.cells)):
            continue
        found = line_up(row, body, kinds, sep)
        if not found or not any(found[1:]) or found[0].endswith(":"):
            break
        lines.insert(0, (found + [""] * len(names))[: len(names)])
        if len(lines) == _HEADING_LINES:
            break
    is_first_shared = names[0] not in names[1:] or not names[0]  # or each group has its own x
    for line in lines[:-1]:  # a name in an upper line covers the blanks to its right
        for field in range(1 + is_first_shared, len(line)):
            if not line[field] and kinds[field] == kinds[field - 1] == "number":
                line[field] = line[field - 1]
    completed = [
        [next(filter(None, choices), "") for choices in zip(line, names, *reversed(lines))]
        for line in (names, *reversed(lines))
    ]
    joined = [
        [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*lines[top:bottom])]
        for top in range(len(lines))
        for bottom in range(top + 2, len(lines) + 1)
    ]
    apart = _told_apart(names, lines) if is_first_shared else names
    return list(map(list, dict.fromkeys(map(tuple, [apart, names, *completed, *joined]))))
