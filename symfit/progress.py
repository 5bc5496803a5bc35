"""Signs of life during long work, on standard error and only if that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def status_line(text: str, with_bar: bool = False) -> Iterator[Callable[[float], None]]:
    """Show `text` for the length of the block. The function moves the bar to a share of 1."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

    bar = [BarColumn(), TaskProgressColumn()] if with_bar else []
    columns = [SpinnerColumn(), TextColumn("{task.description}", markup=False), *bar]
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(text, total=1.0)
        yield lambda share: display.update(task, completed=share)
