"""What --plot draws: a file, or text for the terminal."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from symfit.cli import terminal
from symfit.errors import SymfitError, option
from symfit.report.scenes.look import OPTIONS, Look, look_of

if TYPE_CHECKING:
    from symfit.inference.batch.fitted_many import FittedMany
    from symfit.inference.fitted import Fitted
    from symfit.report.findings import Findings


def look_asked(arguments: Namespace) -> Look:
    given = {name: getattr(arguments, name) for name in OPTIONS}
    for name, value in given.items():
        if value not in (None, False) and not arguments.plot:
            raise SymfitError(f"{option(name)} shapes a plot. Add --plot FILE, or --plot -.")
    return look_of(**given)


def draw_fits(arguments: Namespace, rivals: Sequence[tuple[Fitted, Findings]]) -> str:
    """One fit, or each formula of a comparison. Returns what is to be printed."""
    from symfit.report.scenes.panels import ranked_rivals

    subjects, look = ranked_rivals(rivals), look_asked(arguments)
    if arguments.plot == "-":
        from symfit.report.sketch import sketch_rivals

        return sketch_rivals(subjects, terminal.has_colour(), look)
    from symfit.report.plot import plot_rivals

    plot_rivals(subjects, arguments.plot, look)
    return ""


def draw_groups(arguments: Namespace, rivals: Sequence[FittedMany], level: float) -> str:
    from symfit.report.scenes.multiples import batch_of

    batch, look = batch_of(rivals, level, arguments.states), look_asked(arguments)
    if arguments.plot == "-":
        from symfit.report.sketch import sketch_many

        return sketch_many(batch, terminal.has_colour(), look)
    from symfit.report.plot import plot_many

    plot_many(batch, arguments.plot, look)
    return ""
