"""The compiler's own process. It reads a request a line, and answers each with object code."""

from __future__ import annotations

import base64
import gc
import json
import os
import sys
import traceback
from typing import Any

from numba import types

from symfit.codegen.machine.native import Code, joined
from symfit.codegen.machine.objects import compile_object
from symfit.codegen.source.module import import_source
from symfit.engine import tasks
from symfit.engine.core.jit import BARE
from symfit.engine.core.machine import RecordType
from symfit.engine.core.state import Block

_OVER_BLOCK = RecordType(Block), types.CPointer(types.float64), types.int64
_OVER_ROWS = (types.CPointer(types.float64),) * 5


def build_half_engine(is_top: bool) -> bytes:
    from symfit.codegen.machine.halves import build_half

    return build_half(is_top)


def build_integrator() -> bytes:
    from symfit.engine.states.follow import follow_rows

    functions = {tasks.INTEGRATOR: (follow_rows, _OVER_BLOCK)}
    return compile_object(functions, {}, 1, is_engine=True)


def join_engine(halves: list[str]) -> bytes:
    """Here a faulty engine can crash without taking the user's process along."""
    from symfit.engine.proof import check_engine

    content = joined([base64.b64decode(half) for half in halves])
    code = Code(content)
    check_engine(code.address(tasks.ENTRY))
    return content


def build_functions(source: str, names: list[str], variables: int, interleave: int) -> bytes:
    """Compile those of a generated module's functions through which symfit uses it."""
    module = import_source(source, "symfit_model")
    for value in vars(module).values():
        getattr(value, "targetoptions", {}).update(BARE)
    known = dict.fromkeys(tasks.GENERATED, _OVER_BLOCK) | dict.fromkeys(tasks.OF_STATES, _OVER_ROWS)
    over_arrays = (*(types.float64[::1],) * (variables + 6), types.int64)
    functions = {name: getattr(module, name) for name in names}
    defined = {
        name: (function, known.get(name, over_arrays))
        for name, function in functions.items()
        if function.__name__ == name
    }
    return compile_object(defined, {}, interleave)


def _answer(request: dict[str, Any]) -> dict[str, str]:
    jobs: dict[str, Any] = {
        "functions": build_functions,
        "half engine": build_half_engine,
        "engine": join_engine,
        "integrator": build_integrator,
    }
    try:
        content = jobs[request.pop("job")](**request)
    except Exception:
        return {"failure": traceback.format_exc()}
    return {"code": base64.b64encode(content).decode()}


def serve() -> None:
    """Answers go to a copy of standard output, so that nothing printed can get among them."""
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        # Numba loads most of itself at its first function, and the request may be a moment yet.
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()
        gc.freeze()
        for line in sys.stdin:
            print(
                f"\n{sys.argv[1]}{json.dumps(_answer(json.loads(line)))}", file=answers, flush=True
            )
            gc.collect()
