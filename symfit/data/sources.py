"""Open whatever the user passed as a table."""

from __future__ import annotations

import os
from typing import Any

from symfit.data.formats.arrays import ArrayTable, named_columns
from symfit.data.table import ReadOptions, Table

DEFAULT_OPTIONS = ReadOptions()


def open_table(source: Any, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Open paths, glob patterns, `-` for standard input, or a table in memory."""
    if type(source) is dict and options is DEFAULT_OPTIONS:
        return ArrayTable(source.items(), options)
    if isinstance(source, Table):
        return source
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        from symfit.data.formats.paths import open_paths

        return open_paths(paths, options)
    options.refuse_layout("a table in memory")
    return ArrayTable(named_columns(source), options)


def is_on_cluster(data: Any) -> bool:
    """A Dask frame or a `ClusterSource`, told without importing either."""
    return hasattr(type(data), "to_delayed") or hasattr(type(data), "is_on_cluster")
