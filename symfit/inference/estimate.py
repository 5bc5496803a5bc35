"""A finished fit as a value: all that reports and predictions need, and none of the rows."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from symfit.data.rows.origins import Origins
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import Rows
from symfit.data.selection.binding import ROW_NUMBER, Binding
from symfit.data.table import Column
from symfit.engine.core.state import FEW_ROWS
from symfit.solve.problem import Problem
from symfit.solve.single import Solution


class Labels(NamedTuple):
    """What the table said of itself."""

    columns: tuple[Column, ...]
    binding: Binding
    notes: tuple[str, ...]
    paths: tuple[Path, ...]  # which no output may overwrite
    origins: Origins
    left_out: int  # rows of the table that do not meet the condition

    def header(self, column: int) -> str:
        return "row number" if column == ROW_NUMBER else self.columns[column].name


def _selection_notes(reading: Reading, left_out: int) -> tuple[str, ...]:
    notes, stack, condition = [], reading.binding.stack, reading.selection.condition
    if stack and stack.label_column not in reading.binding.by:
        notes.append(f"Stacked {len(stack.labels):,} columns as replicates, a row for each cell.")
    if condition:
        rows = f"{left_out:,} row{'' if left_out == 1 else 's'}"
        notes.append(f"Left out {rows} by the condition {' '.join(condition.text.split())}.")
    return tuple(notes)


def labels_of(reading: Reading, origins: Origins, left_out: int) -> Labels:
    table, binding = reading.table, reading.binding
    notes = table.notes
    if table is not reading.source:
        notes += _selection_notes(reading, left_out)
    return Labels(table.columns, binding, notes, table.paths, origins, left_out)


class Estimate(NamedTuple):
    problem: Problem
    solution: Solution
    labels: Labels
    dropped: int
    # Where this is one group of a fit with shared parameters, the error summed over all groups.
    # The degrees of freedom and the standard errors are then those of the whole fit too.
    joint_sse: float | None = None
    shared: tuple[str, ...] = ()


def estimate_of(problem: Problem, rows: Rows, solution: Solution) -> Estimate:
    if problem.noise.is_given_by_row and (rows.is_borrowed or rows.chunk is None):
        # A new measurement is as noisy as the rows near it, which may be out of reach by then.
        solution = solution._replace(sample=rows.sample(FEW_ROWS).copy())
    labels = labels_of(rows.reading, rows.origins, rows.left_out)
    return Estimate(problem, solution, labels, rows.dropped)
