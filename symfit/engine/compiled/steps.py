"""The two kinds of step, as the engine chooses between them. A module has only one of them."""

from __future__ import annotations

from symfit.engine.core.centred import (
    begin_centred,
    keep_centred_lead,
    next_centred,
    restart_centred,
)
from symfit.engine.core.damped import begin_damped, keep_damped_lead, next_damped, restart_damped
from symfit.engine.core.jit import inlined
from symfit.engine.core.state import Block, Solver, Table


@inlined
def begin_steps(solver: Solver, table: Table, first: int, rows: int, block: Block) -> None:
    if solver.is_centred:
        begin_centred(solver, table, first, rows, block)
    else:
        begin_damped(solver, table, first, rows, block)


@inlined
def restart_steps(solver: Solver) -> None:
    if solver.is_centred:
        restart_centred(solver)
    else:
        restart_damped(solver)


@inlined
def next_step(solver: Solver) -> int:
    return next_centred(solver) if solver.is_centred else next_damped(solver)


@inlined
def keep_lead(solver: Solver, status: int) -> bool:
    if solver.is_centred:
        return keep_centred_lead(solver, status)
    return keep_damped_lead(solver, status)
