"""Work that Numba can leave out in a process that compiles only our code.

These change Numba for good, and lean on its internals, as its capped version allows.
"""

from __future__ import annotations

from functools import partialmethod
from typing import Any

from numba.core import codegen, entrypoints, errors, postproc
from numba.core.types.functions import BaseFunction

from symfit.engine.core.jit import Unlinked

_resolved: dict[tuple[Any, ...], Any] = {}


def _resolve_once(function: Any, resolve: Any, context: Any, args: Any, named: Any) -> Any:
    """Numba would try dozens of templates for every `+`, each time that it looks at one."""
    if getattr(function.typing_key, "__module__", None) != "_operator":
        return resolve(function, context, args, named)
    key = function.typing_key, len(function.templates), *args
    if key not in _resolved:
        try:
            _resolved[key] = resolve(function, context, args, named)
        except errors.TypingError as error:
            _resolved[key] = error
    if isinstance(found := _resolved[key], errors.TypingError):
        raise errors.TypingError(found.msg)
    return found


def take_shortcuts() -> None:
    codegen.JITCPUCodegen._library_class = Unlinked
    BaseFunction.get_call_type = partialmethod(_resolve_once, BaseFunction.get_call_type)
    # Nothing is allocated, so no variable needs to be released.
    postproc.PostProcessor._insert_var_dels = lambda *_, **__: None
    # No other package's extension may shape code that later runs load.
    entrypoints.init_all = lambda: None
