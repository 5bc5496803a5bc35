"""A sample of large data, on which most of the way to the minimum is cheap."""

from __future__ import annotations

import math

from symfit.engine.core.jit import compiled, inlined
from symfit.engine.core.machine import after, as_floats
from symfit.engine.core.state import UNWEIGHTED, Table

# Rows that lie side by side cost one wait for memory, and more of them would miss narrow peaks.
_RUN = 4
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@inlined
def _first_of_run(run: int, runs: int, rows: int) -> int:
    """One run from each stretch, at an irregular place so that no period can hide or alias."""
    share = run * _GOLDEN_RATIO - int(run * _GOLDEN_RATIO) if run < runs - 1 else 1.0
    return min(int((run + share) * (rows / runs)), rows - _RUN)


@compiled
def take_sample(table: Table, variables: int, place: int, sample: Table) -> None:
    """Copy `sample.rows` rows to the address `place`, a column after the other."""
    sample.weighting, runs, rows = table.weighting, sample.rows // _RUN, table.rows
    for column in range(variables + (1 if table.weighting == UNWEIGHTED else 2)):
        sample.addresses[column] = place + 8 * column * sample.rows
        sample.strides[column], sample.is_common[column] = 1, 0
        copied, stride = as_floats(sample.addresses[column]), table.strides[column]
        source = as_floats(table.addresses[column])
        for run in range(runs):
            values = after(source, _first_of_run(run, runs, rows) * stride)
            for i in range(_RUN):
                copied[run * _RUN + i] = values[i * stride]
