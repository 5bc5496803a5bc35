"""Time reading against bare pyarrow: `python benchmarks/reading.py [--rows N]`."""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from symfit.data.formats import arrow
from symfit.data.sources import open_table

CHUNK_ROWS = 1_000_000
PLATE_READS = 1000


def write_files(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    schema = pa.schema({"x": pa.float64(), "y": pa.float64()})
    with (
        open(folder / "clean.csv", "wb") as clean,
        open(folder / "semicolon.csv", "wb") as semicolon,
        pyarrow.parquet.ParquetWriter(folder / "clean.parquet", schema) as parquet,
    ):
        for start in range(0, rows, CHUNK_ROWS):
            x = rng.uniform(0, 10, min(CHUNK_ROWS, rows - start))
            columns = x.round(6), (x**3 + rng.normal(size=len(x))).round(6)
            table = pa.table(
                [arrow.from_floats(c, as_integers=False) for c in columns], schema=schema
            )
            parquet.write_table(table)
            sink = pa.BufferOutputStream()
            pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=start == 0))
            text = sink.getvalue().to_pybytes()
            clean.write(text)
            semicolon.write(text.translate(bytes.maketrans(b",.", b";,")))


def write_spellings(folder: Path, rows: int) -> list[tuple[str, str]]:
    """The same values spelled plainly and otherwise. Returns each file and its plain twin."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 1e7, rows).tolist(), rng.uniform(0, 1e5, rows).tolist()
    # One a second from the 1st, so the order of day and month shows only after a million rows.
    dates = (np.datetime64("2024-02-01T00:00:00") + 1 + np.arange(rows) * 11 // 10).tolist()
    files = {
        "plain": (f"{a:.2f},{b:.2f}" for a, b in zip(x, y)),
        "thousands": (f'"{a:,.2f}","{b:,.2f}"' for a, b in zip(x, y)),
        "units": (f"{a:.2f}s,{b:.2f} °C" for a, b in zip(x, y)),
        "durations": (
            f"{i // 3600}:{i // 60 % 60:02}:{i % 60:02},{b:.2f}" for i, b in enumerate(y)
        ),
        "iso dates": (f"{t},{b:.2f}" for t, b in zip(dates, y)),
        "day first": (f"{t:%d/%m/%Y %H:%M:%S},{b:.2f}" for t, b in zip(dates, y)),
        "month names": (f"{t:%d %b %Y %I:%M:%S %p},{b:.2f}" for t, b in zip(dates, y)),
    }
    for name, lines in files.items():
        (folder / name).write_text("x,y\n" + "\n".join(lines), "utf-8")
    numbers, dated = ("thousands", "units", "durations"), ("day first", "month names")
    return [(name, "plain") for name in numbers] + [(name, "iso dates") for name in dated]


def write_plate(path: Path, wells: int) -> None:
    readings = np.random.default_rng(0).uniform(0, 2, (PLATE_READS, wells))
    header = ",".join(f"w{well}" for well in range(wells))
    np.savetxt(path, readings, "%.4f", ",", header=header, comments="")


def stream_all(path: Path) -> None:
    table = open_table(path)
    for _ in table.numbers(range(len(table.columns))):
        pass


def stream(path: Path) -> int:
    return sum(len(x) for x, _ in open_table(path).numbers([0, 1]))


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def megabytes_above_imports(path: Path) -> float:
    """Run in a fresh process, since the peak never comes down."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    stream(path)
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (after - before) / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    arrays = {"x": np.arange(100.0), "y": np.arange(100.0)}
    best = min(timeit.repeat(lambda: next(open_table(arrays).numbers([0, 1])), number=10_000))
    print(f"two float64 arrays: {best * 100:.1f} µs")

    # A child starts with its parent's peak, so this process stays small until memory is measured.
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name, context.Pool(1, maxtasksperchild=1) as fresh:
        folder = Path(name)
        fresh.apply(write_files, (folder, arguments.rows))
        cases = [
            ("clean.csv", pyarrow.csv.read_csv, "clean.csv"),
            ("semicolon.csv", pyarrow.csv.read_csv, "clean.csv"),
            ("clean.parquet", pyarrow.parquet.read_table, "clean.parquet"),
        ]
        peaks = [fresh.apply(megabytes_above_imports, (folder / file,)) for file, _, _ in cases]
        print(f"{arguments.rows:,} rows     symfit   pyarrow   ratio   memory")
        for (file, read_bare, bare_file), peak in zip(cases, peaks):
            runs = [
                (seconds(stream, folder / file), seconds(read_bare, folder / bare_file))
                for _ in range(arguments.repeats)
            ]
            ours, bare = map(min, zip(*runs))
            print(f"{file:<17}{ours:7.3f} s {bare:7.3f} s {ours / bare:6.2f}x {peak:5.0f} MB")

        def fastest(read: Callable[[Path], object], file: str) -> float:
            return min(seconds(read, folder / file) for _ in range(arguments.repeats))

        rows = min(arguments.rows, CHUNK_ROWS)
        print(f"\n{rows:,} rows      symfit     plain   ratio")
        for file, twin in write_spellings(folder, rows):
            ours, plain = fastest(stream, file), fastest(stream, twin)
            print(f"{file:<17}{ours:7.3f} s {plain:7.3f} s {ours / plain:6.2f}x")
        print()
        for wells in 384, 3840:
            write_plate(folder / "plate.csv", wells)
            print(f"{wells:,} columns of {PLATE_READS:,}: {fastest(stream_all, 'plate.csv'):.3f} s")


if __name__ == "__main__":
    main()
