"""Write a table as an Excel workbook, in which text stays text whatever it begins with."""

from __future__ import annotations

import datetime
import math
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError, FileSizeError

from symfit.errors import SymfitError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767  # under the header
_LARGEST_WHOLE = 10**15  # Excel shows no more digits, so a longer code goes in as text
_FIRST_DAY = datetime.date(1900, 3, 1)  # earlier ones Excel miscounts, or lacks
_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_REMEDY = "Write a .csv or .parquet file."


def check_size(rows: int, columns: int = 0) -> None:
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        raise SymfitError(
            f"A sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns at most. {_REMEDY}"
        )


def _cells(column: pa.Array) -> list[Any]:
    if getattr(column.type, "unit", None) == "ns":  # which neither Python nor Excel holds
        coarser = pa.duration("us") if pa.types.is_duration(column.type) else pa.time64("us")
        if pa.types.is_timestamp(column.type):
            coarser = pa.timestamp("us", column.type.tz)
        column = column.cast(coarser, safe=False)
    return list(column.to_pylist())


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.sheet, self.rows = book.add_worksheet(), 0
        self.formats = {kind: book.add_format({"num_format": f}) for kind, f in _FORMATS.items()}

    def add(self, cells: Any, names: list[str]) -> None:
        for column, cell in enumerate(cells):
            if cell is not None and cell == cell:
                self._put(column, cell, names[column])
        self.rows += 1

    def _put(self, column: int, cell: Any, name: str) -> None:
        sheet, place, kind = self.sheet, (self.rows, column), type(cell)
        day = cell.date() if kind is datetime.datetime else cell
        if kind is bool:
            sheet.write_boolean(*place, cell)
        elif kind in (float, Decimal) and math.isfinite(cell):
            sheet.write_number(*place, float(cell))
        elif kind is int and abs(cell) < _LARGEST_WHOLE:
            sheet.write_number(*place, cell)
        elif kind in self.formats and not (type(day) is datetime.date and day < _FIRST_DAY):
            sheet.write_datetime(*place, cell, self.formats[kind])
        elif kind in (list, dict, bytes) or len(text := str(cell)) > _LONGEST_TEXT:
            raise SymfitError(
                f"A sheet cannot hold the cells of {name[:40]!r}. Write a .parquet file."
            )
        elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes that for markup
            sheet.write_rich_string(*place, text[0], text[1], text[2:])
        else:
            sheet.write_string(*place, text)


def write_workbook(file: IO[bytes], batches: Iterator[pa.RecordBatch]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "remove_timezone": True}
        try:
            with xlsxwriter.Workbook(file, options) as book:
                sheet = _Sheet(book)
                sheet.sheet.freeze_panes(1, 0)
                for batch in batches:
                    names = batch.schema.names
                    check_size(max(sheet.rows - 1, 0) + batch.num_rows, len(names))
                    if not sheet.rows:
                        for column, name in enumerate(names):
                            sheet.sheet.set_column(column, column, min(max(len(name) + 2, 19), 40))
                        sheet.add(names, names)
                    for cells in zip(*map(_cells, batch.columns)):
                        sheet.add(cells, names)
        except FileCreateError as error:
            raise error.args[0] from None
        except FileSizeError:
            raise SymfitError(f"The workbook would pass 4 GB. {_REMEDY}") from None
