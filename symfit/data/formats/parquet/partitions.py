"""A folder of Parquet files, whose subfolders such as `dose=10` hold a column each."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from symfit.data.cells.values import MISSING
from symfit.data.formats.text.spellings import Spellings, find_labels

_NULL = "__HIVE_DEFAULT_PARTITION__"


class Partition(NamedTuple):
    """A column that has one value for a whole file."""

    name: str
    value: str | float | None
    is_text: bool
    varies: bool  # between the files. If not, it may be only a folder that happens to be so named


def parquet_files(folder: str) -> list[str]:
    """None unless it holds only such, beside the writers' own, which start with _ or a point."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        for name in (name for name in names if name[0] not in "._"):
            if not name.endswith((".parquet", ".parq", ".pq")):
                return []
            found.append(os.path.join(parent, name))
    # As a writer numbers them: part.2 comes before part.10.
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))


def partitions_of(paths: Sequence[str]) -> list[list[Partition]]:
    """For each file, the columns that all the files' paths have."""
    pairs = ((part.partition("=") for part in PurePath(path).parts[:-1]) for path in paths)
    texts = [{unquote(k): unquote(v) for k, sign, v in each if k and sign} for each in pairs]
    columns = [
        _column(name, ["" if each[name] == _NULL else each[name] for each in texts])
        for name in texts[0]
        if all(name in each for each in texts)
    ]
    return [[column[file] for column in columns] for file in range(len(paths))]


def _column(name: str, cells: list[str]) -> list[Partition]:
    distinct = set(cells)
    is_text = find_labels({0: Spellings(None, ())}, lambda _: [[distinct]])[0]
    gaps = {""} if is_text else MISSING
    values = (None if c in gaps else c if is_text else float(c) for c in cells)
    return [Partition(name, value, is_text, len(distinct) > 1) for value in values]
