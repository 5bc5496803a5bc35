"""A merged cell holds its value once. Give it to each row and each header that the cell covers."""

from __future__ import annotations

import io
import zipfile
from collections import Counter
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from symfit.data.formats.file import File

Range = tuple[tuple[int, int], tuple[int, int]]  # the first and the last (row, column), from 0

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def merged_ranges(
    file: File, workbook: CalamineWorkbook, name: str
) -> tuple[CalamineSheet, list[Range]]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False), _ods_ranges(file, name)
    return sheet, sheet.merged_cell_ranges


def _ods_ranges(file: File, name: str) -> list[Range]:
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        content = archive.read("content.xml")
    if b"covered-table-cell" not in content and b"-spanned" not in content:
        return []
    from xml.etree.ElementTree import iterparse

    def count(element: Any, what: str) -> int:
        text = element.get(f"{_ODS}number-{what}", "")
        return int(text) if text.isdecimal() else 1

    ranges: list[Range] = []
    row = 0
    for _, element in iterparse(io.BytesIO(content)):
        if element.tag == f"{_ODS}table":
            if element.get(f"{_ODS}name") == name:
                break
            ranges, row = [], 0
        elif element.tag == f"{_ODS}table-row":
            column = 0
            for cell in element:
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height * width > 1:
                    ranges.append(((row, column), (row + height - 1, column + width - 1)))
                column += count(cell, "columns-repeated")
            row += count(element, "rows-repeated")
            element.clear()
    return ranges


def fill_merged(rows: list[list[Any]], ranges: list[Range]) -> None:
    """A title across the table stays one cell, and so does a lone number across its columns."""
    ranges = [r for r in ranges if r[0][0] < len(rows) and r[0][1] < len(rows[r[0][0]])]
    if not ranges:
        return
    margin = min(next((i for i, v in enumerate(row) if v != ""), len(row)) for row in rows)
    filled = {top: sum(value != "" for value in rows[top]) for top in {r[0][0] for r in ranges}}
    across = Counter(top for (top, left), (_, right) in ranges if right > left)
    for (top, left), (bottom, right) in ranges:
        value = rows[top][left]
        if right > left and filled[top] == 1 and left <= margin:
            continue
        if not isinstance(value, str) and across[top] == 1:
            right = left
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [value] * len(row[left : right + 1])
