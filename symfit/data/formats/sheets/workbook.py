"""A sheet of a workbook, rewritten as text so that one reader finds every layout."""

from __future__ import annotations

import csv
import io
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from symfit.data.cells.dates import spell
from symfit.data.cells.values import kind_of
from symfit.data.formats.file import File
from symfit.data.formats.sheets.cells import cell_texts
from symfit.data.formats.sheets.merged import fill_merged, merged_ranges
from symfit.data.formats.text.page import Page
from symfit.data.layout.row import is_value
from symfit.data.table import ReadOptions
from symfit.errors import SymfitError, option


def open_sheet(file: File, options: ReadOptions) -> Page:
    try:
        with file.open() as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            name, others = _choose_sheet(file.name, workbook, options.sheet)
            # The empty area is kept so that row numbers are the spreadsheet's own.
            sheet, ranges = merged_ranges(file, workbook, name)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            fill_merged(rows, ranges)
    except CalamineError as error:
        raise SymfitError(
            f"{file.name} cannot be read as a workbook ({error}). "
            "Save it again as .xlsx or CSV, without a password."
        ) from None

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(cell_texts(rows, options.decimal))
    page = Page(
        File(f"{file.name} sheet {name!r}", text.getvalue().encode()),
        replace(options, sep="\t", encoding="utf-8"),
        line_word="row",
    )
    if others:
        page.notes.append(f"{option('sheet')} chooses another sheet ({', '.join(others)})")
    return page


def _choose_sheet(
    file_name: str, workbook: CalamineWorkbook, wanted: str | None
) -> tuple[str, list[str]]:
    """Return the sheet to read, and those that the user may have meant instead."""
    sheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        choices = {str(position): name for position, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if str(wanted).casefold() not in choices:
            raise SymfitError(
                f"{file_name} has no sheet {wanted!r}. "
                f"Pass {option('sheet')} with one of: {', '.join(names)}."
            )
        return choices[str(wanted).casefold()], []
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    for position, name in enumerate(visible):
        # The last is not looked into: it is read next in any case.
        if name == visible[-1] or _has_numbers(
            workbook.get_sheet_by_name(name, load_merged_cells=False)
        ):
            return name, visible[:position] + visible[position + 1 :]
    raise SymfitError(f"{file_name} has no visible sheet. Pass {option('sheet')} to name one.")


def _has_numbers(sheet: Any) -> bool:
    """Tell a sheet of data from a cover sheet."""
    rows = sheet.to_python(nrows=1000)
    return sum(any(is_value(kind_of(spell(value))) for value in row) for row in rows) > 1
