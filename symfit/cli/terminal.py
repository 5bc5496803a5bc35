"""Print to the terminal. Text is only ever styled, never read as markup."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from symfit.data.selection.headers import shown
from symfit.report.words.text import wrapped

_STYLES = {
    r"(?m)^(Model|Data|Status|Note)(?=  )": "bold",
    r"(?m)^(Parameter .*|Fitted formula|Centred form|Shared by.*)": "bold",
    r"(?m)^((Inverse p|P)redictions|Profile intervals|Comparison|LaTeX)": "bold",
    r"(?m)^(Does \w+ differ.*|From #\d+|Answers(?=  )|Written(?=  ))": "bold",
    r"(?m)(?<=^Status  )converged": "green",
    r"\b(step_limit|diverged|undetermined|failed|extrapolated)\b": "yellow",
}


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def show(report: str) -> None:
    if not has_colour():
        print(report)
        return
    from rich.console import Console
    from rich.text import Text

    styled = Text(report)
    for pattern, style in _STYLES.items():
        styled.highlight_regex(pattern, style)
    Console(soft_wrap=True).print(styled)


def warn(messages: Iterable[str]) -> None:
    sys.stdout.flush()
    for message in messages:
        text = shown(message)
        print(
            "\n".join(wrapped(text, "warning: ")) if sys.stderr.isatty() else f"warning: {text}",
            file=sys.stderr,
        )


def fail(message: str) -> None:
    print("error: " + "\n".join(map(shown, message.split("\n"))), file=sys.stderr, flush=True)


def trace(step: int, params: dict[str, float], loss: float) -> None:
    values = "  ".join(f"{name} = {value:<13.8g}" for name, value in params.items())
    print(f"step {step:<8}  loss {loss:<16.10g}  {values}".rstrip(), file=sys.stderr)
