"""Keep generated lines within the width of a screen."""

from __future__ import annotations

import re
import textwrap
from typing import Any

WIDTH = 100
_INDENT = "    "
# A left side or a right side longer than these gets lines of its own.
_LONG_TARGETS, _LONG_VALUE = 60, 30
_GLUE = "\0"  # stands for a space at which no line may end


def _rows(text: str, indent: str) -> list[str]:
    rows = textwrap.wrap(text, WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [indent + row.replace(_GLUE, " ") for row in rows]


def _enclosed(text: str, indent: str, brackets: str = "()") -> str:
    rows = _rows(re.sub(r" ([-+]) ", f" \\1{_GLUE}", text), indent + _INDENT)
    return "\n".join([brackets[0], *rows, indent + brackets[1]])


def wrapped(line: str) -> str:
    """Break a long statement after its commas, or before its signs."""
    if len(line) <= WIDTH:
        return line
    if zeros := re.fullmatch(r"( +)((?:\w+ = ){2,})0\.0", line):
        rows = _rows(zeros[2].replace(" =", f"{_GLUE}="), zeros[1] + _INDENT)
        return "\n".join(f"{row.removeprefix(_INDENT)} 0.0" for row in rows)
    if call := re.fullmatch(r"( +)(keep_sums\(block.sums, )\((.*)\)\)", line):
        return f"{call[1]}{call[2]}{_enclosed(call[3], call[1])})"
    if not (parts := re.fullmatch(r"( +)(return |[^=#\"]+ = )([^#\"]+?)(  # .*)?", line)):
        return line
    indent, head, body, comment = parts.groups("")
    head = f"{_enclosed(head[:-3], indent)} = " if len(head) > _LONG_TARGETS else head
    return indent + head + (_enclosed(body, indent) if len(body) > _LONG_VALUE else body) + comment


def as_argument(name: str, value: Any) -> str:
    """A keyword argument on lines of its own. A list breaks only between its entries."""
    if len(line := f"{_INDENT}{name}={value!r},") <= WIDTH:
        return line
    entries = ", ".join(repr(entry).replace(" ", _GLUE) for entry in value)
    return f"{_INDENT}{name}={_enclosed(entries, _INDENT, '[]')},"
