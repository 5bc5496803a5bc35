"""Parse a block of regular rows at Arrow's speed, or decline it.

Declining is always safe: the block is then read row by row, which decides what every odd line
and cell means. So this accepts only blocks on which the two ways agree.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from symfit.data.cells.notation import Notation
from symfit.data.cells.values import MISSING
from symfit.data.formats.arrow import to_floats
from symfit.data.layout.dialect import SPACES, WIDE_SPACES
from symfit.data.layout.heading import Layout

Wanted = Mapping[int, Notation | None]  # by field; None for text

_NO_MARK = "\x1e"  # until the decimal mark is known, only whole numbers pass
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(Z|[-+][\d:]+)?)?"
_GROUPED = {".": ",'’ \u00a0\u202f\u2009", ",": ".'’ \u00a0\u202f\u2009"}
_TELLING_ROWS = 5  # of the sample. A wrong guess of how a field is best parsed only costs time


def parse_block(
    data: bytes, lines: int, sep: str, layout: Layout, wanted: Wanted
) -> dict[int, Any] | None:
    """Return the wanted fields as floats, and those of text as Arrow strings."""
    has_quotes = b'"' in data
    if b"#" in data and re.search(rb'[\r\n][ \t"]*#', b"\n" + data):
        return None
    if sep in (SPACES, WIDE_SPACES):
        if has_quotes or (sep == WIDE_SPACES and set(layout.kinds) != {"number"}):
            return None
        data, sep = b"\n".join(map(b"\t".join, map(bytes.split, data.splitlines()))), "\t"
    if has_quotes and f'{sep} "'.encode() in data:
        return None

    notations = {field: notation for field, notation in wanted.items() if notation}
    marks = {notation.decimal for notation in notations.values() if not notation.timing}
    mark = marks.pop() if len(marks) == 1 else None
    strings = dict.fromkeys(wanted, pa.string())
    native = {f: _native_type(n, mark, layout, f) or pa.string() for f, n in notations.items()}
    missing = [*MISSING, *{text for notation in notations.values() for text in notation.missing}]
    for types in [strings | native, *([strings] if strings | native != strings else [])]:
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=len(data) + 1,  # each of its own blocks costs time for every column
                    column_names=[str(i) for i in range(len(layout.body[0].cells))],
                ),
                csv.ParseOptions(delimiter=sep, newlines_in_values=has_quotes),
                csv.ConvertOptions(
                    include_columns=list(map(str, types)),
                    column_types={str(field): datatype for field, datatype in types.items()},
                    null_values=missing,
                    decimal_point=mark or _NO_MARK,
                ),
            )
            break
        except pa.ArrowException:
            continue
    else:
        return None
    if has_quotes and table.num_rows != lines:  # a line break in a cell, or a runaway quote
        return None
    parsed = _converted(dict(zip(wanted, table.columns)), notations)
    if parsed is None or _has_empty_row(data, sep, parsed):
        return None
    return parsed


def _native_type(
    notation: Notation, mark: str | None, layout: Layout, field: int
) -> pa.DataType | None:
    """The type as which Arrow reads a field by itself, if the field begins plainly enough."""
    rows = layout.body[:: len(layout.body) // _TELLING_ROWS + 1]
    cells = [cell for row in rows for cell in row.cells[field : field + 1] if cell not in MISSING]
    if notation.timing is None:
        is_grouped = not set(_GROUPED[mark or "."]).isdisjoint("".join(cells))
        return None if notation.unit or is_grouped or notation.decimal != mark else pa.float64()
    iso = re.fullmatch(_ISO_DATE, cells[0]) if cells and not notation.timing.epoch else None
    is_calendar = notation.timing.style == "calendar"
    return pa.timestamp("us", "UTC" if iso[1] else None) if iso and is_calendar else None


def _converted(
    columns: dict[int, pa.ChunkedArray], notations: Mapping[int, Notation]
) -> dict[int, Any] | None:
    parsed: dict[int, Any] = {}
    alike = defaultdict(list)  # the wells of a plate are read as one, which spares the overhead
    for field, column in columns.items():
        if field not in notations:
            parsed[field] = column.combine_chunks()
        elif pa.types.is_string(column.type):
            alike[notations[field]].append(field)
        else:
            parsed[field] = notations[field].finished(to_floats(column))
    for notation, fields in alike.items():
        from symfit.data.formats.text.shapes import read_strings

        strings = pa.concat_arrays([chunk for field in fields for chunk in columns[field].chunks])
        if not (notation.timing or notation.decimal) and b"." in bytes(strings.buffers()[2] or b""):
            return None  # the rows must settle what it is
        if (values := read_strings(strings, notation)) is None:
            return None
        parsed.update(zip(fields, np.split(values, len(fields))))
    return parsed


def _has_empty_row(data: bytes, sep: str, parsed: Mapping[int, Any]) -> bool:
    """A row of bare separators is no row of data. It has a gap in every field."""
    numbers = next((v for v in parsed.values() if isinstance(v, np.ndarray)), None)
    if numbers is not None and not np.isnan(numbers).any():
        return False
    bare_separators = rb'[\r\n][ \t"' + re.escape(sep.encode()) + rb"]+[\r\n]"
    return re.search(bare_separators, b"\n" + data) is not None
