"""Parse a block of regular rows at Arrow's speed, or decline it.

Declining is always safe: the block is then read row by row, which decides what every odd line
and cell means. So this accepts only blocks on which the two ways agree.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

import pyarrow as pa
from pyarrow import csv

from symfit.data.cells.values import MISSING
from symfit.data.layout.dialect import SPACES, WIDE_SPACES
from symfit.data.layout.heading import Layout
from symfit.data.table import Kind

_NO_MARK = "\x1e"  # until the decimal mark is known, only whole numbers pass


def parse_block(
    data: bytes, lines: int, sep: str, layout: Layout, wanted: Mapping[int, Kind], mark: str | None
) -> dict[int, pa.ChunkedArray] | None:
    """Return the wanted fields as float64, timestamps or dictionaries of strings."""
    has_quotes = b'"' in data
    if b"#" in data and re.search(rb'[\r\n][ \t"]*#', b"\n" + data):
        return None
    if sep in (SPACES, WIDE_SPACES):
        if has_quotes or (sep == WIDE_SPACES and set(layout.kinds) != {"number"}):
            return None
        data, sep = b"\n".join(map(b"\t".join, map(bytes.split, data.splitlines()))), "\t"
    if has_quotes and f'{sep} "'.encode() in data:
        return None

    # One column of values is always converted: it is what a repeated header trips over.
    if all(kind == "text" for kind in wanted.values()):
        spare = [i for i, kind in enumerate(layout.kinds) if kind == "number" and i not in wanted]
        if not spare:
            return None
        wanted = {**wanted, spare[0]: "number"}
    zoned = {i for i in wanted if re.search(r":.*[-+Z]", "".join(layout.body[0].cells[i : i + 1]))}
    types = {str(i): _arrow_type(kind, i in zoned) for i, kind in wanted.items()}
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                use_threads=False,
                column_names=[str(i) for i in range(len(layout.body[0].cells))],
            ),
            csv.ParseOptions(delimiter=sep, newlines_in_values=has_quotes),
            csv.ConvertOptions(
                include_columns=list(types),
                column_types=types,
                null_values=list(MISSING),
                decimal_point=mark or _NO_MARK,
            ),
        )
    except pa.ArrowException:
        return None
    if has_quotes and table.num_rows != lines:  # a line break in a cell, or a runaway quote
        return None
    bare_separators = rb'[\r\n][ \t"' + re.escape(sep.encode()) + rb"]+[\r\n]"
    if any(c.null_count for c in table.columns) and re.search(bare_separators, b"\n" + data):
        return None
    return dict(zip(wanted, table.columns))


def _arrow_type(kind: Kind, zoned: bool) -> pa.DataType:
    if kind == "date":
        return pa.timestamp("us", "UTC" if zoned else None)
    return pa.float64() if kind == "number" else pa.dictionary(pa.int32(), pa.string())
