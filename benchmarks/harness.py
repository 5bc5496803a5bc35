"""Time symfit and its peers on one job, in one run, and check that their answers agree."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Case(NamedTuple):
    """Each function returns its answer as an array."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    peer_share: float = 1.0  # where a loop over curves is timed on only a part of them
    remark: Callable[[], str] | None = None


class Entry(NamedTuple):
    job: str
    interface: str
    rows: int
    prepare: Callable[[], Case]


def best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    """The best of the runs that fit in about a second, after one that warms up; two at least."""
    function()
    times: list[float] = []
    while len(times) < 2 or (sum(times) < 0.7 and len(times) < 2000):
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return min(times), answer


def duration(seconds: float) -> str:
    unit, name = next((u, n) for u, n in ((1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= u)
    return f"{seconds / (unit or 1e-6):.3g} {name}"


def agreement(ours: Any, theirs: Any) -> str:
    """Digits in common, in the median entry. Peers stop early, so these are mostly their digits."""
    theirs = np.ravel(theirs)
    errors = abs(np.ravel(ours)[: len(theirs)] - theirs) / np.maximum(abs(theirs), 1e-300)
    digits = -np.log10(max(np.median(errors), 1e-16))
    return f"{digits:.0f}" if digits >= 1 else "none"


HEADING = (
    "| Job | Interface | Rows | symfit | Fastest peer | Its time | Ratio | Digits alike | Remark |"
    "\n|---|---|--:|--:|---|--:|--:|--:|---|"
)


def measure(entry: Entry) -> str:
    case = entry.prepare()
    ours, answer = best_time(case.ours)
    peers = {name: best_time(peer) for name, peer in case.peers.items()}
    fastest = min(peers, key=lambda name: peers[name][0])
    theirs = peers[fastest][0] / case.peer_share
    remarks = [f"{peers[n][0] / case.peer_share / ours:.3g}× {n}" for n in peers if n != fastest]
    remarks += [case.remark()] if case.remark else []
    cells = [entry.job, entry.interface, f"{entry.rows:,}", duration(ours), fastest]
    cells += [duration(theirs), f"{theirs / ours:.3g}×", agreement(answer, peers[fastest][1])]
    return f"| {' | '.join(cells)} | {'; '.join(remarks)} |"
