"""From paths, patterns and `-` to the reader that each file needs."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from symfit.data.formats.file import HELD_BYTES, File
from symfit.data.formats.parquet.partitions import Partition, parquet_files, partitions_of
from symfit.data.formats.spool import Spool
from symfit.data.formats.unchosen import Unchosen
from symfit.data.table import ReadOptions, Suits, Table
from symfit.errors import SymfitError, either, option

if TYPE_CHECKING:
    from symfit.data.formats.text.page import Page

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "whitespace": " ",
    "\\s+": " ",
    "comma": ",",
    "semicolon": ";",
}


def open_paths(patterns: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Table:
    options = _checked(options)
    named = (name for pattern in patterns for name in _expand(os.fspath(pattern)))
    names = [name for each in named for name in (each != "-" and parquet_files(each)) or [each]]
    files = [_open_file(name) for name in names]
    if sum(file.size for file in files) <= HELD_BYTES:
        for file in files:
            file.hold()

    paths = [() if name == "-" else (Path(name).absolute(),) for name in names]

    def open_all(options: ReadOptions) -> list[Table | Page]:
        return [_open_table(f, options, own) for f, own in zip(files, partitions_of(names))]

    opened = open_all(options)

    def stack(sources: Sequence[Table | Page], suits: Suits | None) -> Table:
        parts = [s if isinstance(s, Table) else _chosen(s, suits) for s in sources]
        for part, own in zip(parts, paths):
            part.paths = own
        if len(parts) == 1:
            return parts[0]
        from symfit.data.formats.stacked import StackedTable

        return StackedTable(parts, [file.name for file in files])

    def table_for(suits: Suits | None) -> Table:
        table = stack(opened, suits)
        if table.is_stacked and not options.dates:
            # One file's 13/02 settles another's 01/02.
            settled = options.with_common_order(map(table.day_first, range(len(table.columns))))
            if settled.dates:
                return stack(open_all(settled), suits)
        return table

    if not all(isinstance(source, Table) for source in opened):
        return Unchosen(table_for, tuple(path for own in paths for path in own))
    return table_for(None)


def _chosen(page: Page, suits: Suits | None) -> Table:
    from symfit.data.formats.text.choice import Choice

    return Choice(page, suits).table()


def _checked(options: ReadOptions) -> ReadOptions:
    sep = _SEPARATOR_NAMES.get(options.sep or "", options.sep)
    if sep is not None and not (len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'):
        raise SymfitError(
            f"{option('sep')} must be one ASCII character, 'tab' or 'space', not {sep!r}."
        )
    if options.encoding is not None:
        try:
            b"  ".decode(options.encoding, "replace")
        except (LookupError, ValueError):
            given = either(python="encoding=", command="--encoding ") + repr(options.encoding)
            raise SymfitError(f"Unknown {given}. Try utf-8, utf-16, cp1252 or gbk.") from None
    return replace(options, sep=sep)


def _expand(pattern: str) -> list[str]:
    if pattern == "-" or os.path.exists(pattern):
        return [pattern]
    if re.match(r"\w\w+://", pattern):
        raise SymfitError(f"{pattern} is a URL. Download it, and pass the local file.")
    expanded = os.path.expanduser(pattern)
    matches = [] if "\0" in pattern else sorted(glob.glob(expanded, recursive=True))
    if not matches:
        problem = "No file matches" if re.search(r"[*?]", pattern) else "No such file:"
        raise SymfitError(f"{problem} {pattern!r}. Check the name and the working directory.")
    return matches


def _open_file(name: str) -> File:
    try:
        if name == "-":
            if sys.stdin is None or sys.stdin.closed:
                raise SymfitError("Standard input is closed. Pipe a table in, or name a file.")
            return File("standard input", _spooled(sys.stdin.buffer))
        if os.path.isdir(name):
            pattern = os.path.join(name, "*.csv")
            raise SymfitError(f"{name} is a directory. Name a file, or several as {pattern!r}.")
        if os.path.isfile(name):
            return File(name, Path(name).absolute())
        with open(name, "rb") as pipe:
            return File(name, _spooled(pipe))
    except OSError as error:
        raise SymfitError(f"Cannot read {name}: {error.strerror}.") from None


def _spooled(pipe: IO[bytes]) -> Spool:
    import shutil

    spool = Spool()
    shutil.copyfileobj(pipe, spool)
    return spool


def _open_table(file: File, options: ReadOptions, partitions: Sequence[Partition]) -> Table | Page:
    """Go by the content, since instruments give text files the suffix .xls."""
    if file.size == 0:
        raise SymfitError(f"{file.name} is empty. Export or copy the data again.")
    suffix = Path(file.name).suffix.lower()
    if file.magic in _WORKBOOK_MAGIC or suffix in (".xlsx", ".ods"):
        from symfit.data.formats.sheets.workbook import open_sheet

        return open_sheet(file, options)
    if options.sheet is not None:
        raise SymfitError(f"{file.name} is not a workbook, so {option('sheet')} does not apply.")
    if file.magic == b"PAR1" and suffix not in (".csv", ".txt") or suffix == ".parquet":
        from symfit.data.formats.parquet.table import ParquetTable

        options.refuse_layout(file.name)
        return ParquetTable(file, options, partitions)
    from symfit.data.formats.text.page import Page

    return Page(file, options)
