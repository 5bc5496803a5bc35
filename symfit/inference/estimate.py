"""A finished fit as a value: all that reports and predictions need, and none of the rows."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from symfit.data.rows.origins import Origins
from symfit.data.rows.reading import Reading
from symfit.data.rows.stores import Rows
from symfit.data.selection.binding import Binding
from symfit.data.selection.melting import Half, Source, column_in
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.table import Column
from symfit.engine.core.state import FEW_ROWS
from symfit.inference.responses import places_by_response
from symfit.solve.problem import Problem
from symfit.solve.single import Solution
from symfit.wording import plural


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

    def _cells(self, pile: int, part: int) -> Source:
        """Of a part's observations, or in the second pile of its weights."""
        binding = self.binding
        if binding.equation.selector and binding.stack and pile < len(binding.stack.piles):
            return binding.stack.piles[pile][part]
        return binding.weights if pile and binding.weights is not None else binding.response

    def part_header(self, part: int, of_weights: bool = False) -> str:
        if of_weights and self.binding.weighing:
            return self.binding.weighing.texts[part]
        source = self._cells(of_weights, part)
        if isinstance(source, Half):
            return f"{source.which}({self.header(source.column)})"
        return self.header(source) if isinstance(source, int) else str(source)

    def part_half(self, part: int) -> str | None:
        """Which, if its observations are half of a complex column."""
        return source.which if isinstance(source := self._cells(0, part), Half) else None

    def part_column(self, part: int) -> int:
        return column_in(self._cells(0, part)) or 0

    @property
    def response_headers(self) -> dict[str, list[str]]:
        """By response: its column, or the two that hold its halves."""
        headers = {}
        for name, places in places_by_response(self.binding.equation).items():
            columns = dict.fromkeys(map(self.part_column, places))
            headers[name] = list(map(self.header, columns))
        return headers


def _selection_notes(reading: Reading, left_out: int) -> tuple[str, ...]:
    notes, stack, condition = [], reading.binding.stack, reading.selection.condition
    if stack and stack.label_column not in (*reading.binding.by, *reading.binding.extras):
        notes.append(f"Stacked {len(stack.labels):,} columns as replicates, a row for each cell.")
    if condition:
        typed = " ".join(condition.text.split())
        notes.append(f"Left out {plural(left_out, 'row')} by the condition {typed}.")
    return tuple(notes)


def labels_of(reading: Reading, origins: Origins, left_out: int) -> Labels:
    table, binding = reading.table, reading.binding
    notes, left_out = table.notes, left_out // len(binding.equation.parts)
    if table is not reading.source:
        notes += _selection_notes(reading, left_out)
    return Labels(table.columns, binding, notes, table.paths, origins, left_out)


class Candidate(NamedTuple):
    """Counts that `auto` tried."""

    degree: int | None
    peaks: int | None
    parameters: int
    sse: float
    bic: float
    status: str
    is_clear: bool = True  # each of its peaks passes the threshold
    is_chosen: bool = False

    @property
    def counts(self) -> dict[str, int]:
        """Those that were open."""
        counts = {"peaks": self.peaks, "degree": self.degree}
        return {name: count for name, count in counts.items() if count is not None}


class Estimate(NamedTuple):
    problem: Problem
    solution: Solution
    labels: Labels
    dropped: int
    # Where this is one group of a fit with shared parameters, the error summed over all groups.
    # The degrees of freedom and the standard errors are then those of the whole fit too.
    joint_sse: float | None = None
    shared: tuple[str, ...] = ()
    ranking: tuple[Candidate, ...] = ()  # from the lowest BIC


def estimate_of(problem: Problem, rows: Rows, solution: Solution) -> Estimate:
    if problem.noise.is_given_by_row and (rows.is_borrowed or rows.chunk is None):
        # A new measurement is as noisy as the rows near it, which may be out of reach by then.
        solution = solution._replace(sample=rows.sample(FEW_ROWS).copy())
    labels = labels_of(rows.reading, rows.origins, rows.left_out)
    return Estimate(problem, solution, labels, rows.dropped)
