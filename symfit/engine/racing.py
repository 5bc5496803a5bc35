"""The rules of a race between start values on one curve, and what it leaves."""

from __future__ import annotations

from symfit.engine.core.record import Floats, Integers, Record, record, room

# A race keeps its scores on the stack. Starts are of one kind if so many bits of their signs agree.
MOST_STARTS, KINDS = 512, 16
# What follows the winner's outcome: the runs that ended with it, and the least error of any other
# sound minimum.
VOTES, RIVAL, STANDINGS = range(3)


@record
class Race(Record):
    starts: int
    runs_of_a_kind: int  # so many of each kind's best starts are run, whatever their ranks
    agreed: float  # two runs have ended together if their errors differ by less than this share
    is_run: Integers = room("int", "starts")  # by the rank of a start's error
    is_signed: Integers = room("int", "parameters")  # whose signs make a start's kind
    # Of runs that end together, one within these limits wins.
    lowest: Floats = room("float", "parameters")
    highest: Floats = room("float", "parameters")
