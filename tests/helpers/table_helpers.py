"""Shared by the tests of the table readers."""

import multiprocessing
import pickle
from pathlib import Path

import numpy as np
import pytest

from symfit.data.formats import paths, stacked
from symfit.data.formats.parquet import table as parquet
from symfit.data.formats.text import content
from symfit.data.formats.text import table as text
from symfit.data.sources import open_table
from symfit.data.table import ReadOptions, Table
from symfit.errors import SymfitError, spelling_for_command


def save(folder: Path, content: str | bytes, name: str = "t.csv") -> Path:
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def open_text(folder: Path, content: str | bytes, **options: object) -> Table:
    return open_table(save(folder, content), ReadOptions(**options))


def values(table: Table) -> dict[str, list[float | None]]:
    """The columns of numbers and dates by name, with None for NaN so that lists compare."""
    wanted = [i for i, c in enumerate(table.columns) if c.kind != "text" and not c.is_index]
    chunks = list(table.numbers(wanted))
    assert all(array.dtype == np.float64 for chunk in chunks for array in chunk)
    return {
        column.name: [
            None if v != v else v + column.timing.epoch for v in np.concatenate(parts).tolist()
        ]
        for column, parts in zip(map(table.columns.__getitem__, wanted), zip(*chunks))
    }


def labels(table: Table, column: int) -> list[object]:
    return [label for batch in table.batches([column]) for label in batch.column(0).to_pylist()]


def returned(value):
    return pickle.loads(pickle.dumps(value))


def in_forks(work, count=2):
    """What `work` gives in processes that inherit its objects and run side by side."""
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    workers = [context.Process(target=lambda: answers.put(work())) for _ in range(count)]
    for worker in workers:
        worker.start()
    try:
        return [answers.get(timeout=600) for _ in workers]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def spellings(error: SymfitError) -> tuple[str, str]:
    """What Python and the command show, once the error has come back from another process."""
    error = returned(error)
    with spelling_for_command():
        for_command = str(error)
    return str(error), for_command


def microseconds(*dates: str) -> list[float]:
    return np.array(dates, dtype="datetime64[us]").astype(float).tolist()


def use_tiny_blocks(monkeypatch: pytest.MonkeyPatch) -> None:
    """Send small files the way large ones go: in blocks, through Arrow, on threads."""
    monkeypatch.setattr(content, "BLOCK_BYTES", 700)
    monkeypatch.setattr(content, "SMALL_BYTES", 600)


def stream_every_file(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(paths, "HELD_BYTES", 0)
    for module in (text, parquet, stacked):
        monkeypatch.setattr(module, "LARGE_BYTES", 0)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 100)
    use_tiny_blocks(monkeypatch)
