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

from symfit.codegen.module import import_source
from symfit.codegen.native import Code
from symfit.codegen.objects import compile_object
from symfit.engine import tasks
from symfit.engine.core.jit import BARE
from symfit.engine.core.machine import RecordType
from symfit.engine.core.state import Block


def build_engine() -> bytes:
    from symfit.engine.proof import check_engine
    from symfit.engine.team import work

    arguments = RecordType(tasks.Task), RecordType(tasks.Worker), types.int64
    content = compile_object({tasks.ENTRY: (work, arguments)}, is_engine=True)
    code = Code(content)
    check_engine(code.address(tasks.ENTRY))
    return content


def build_functions(source: str, names: list[str], variables: int) -> bytes:
    """Compile those of a generated module's functions through which symfit uses it."""
    module = import_source(source, "symfit_model")
    for value in vars(module).values():
        getattr(value, "targetoptions", {}).update(BARE)
    over_block = RecordType(Block), types.CPointer(types.float64), types.int64
    over_arrays = (*(types.float64[::1],) * (variables + 6), types.int64)
    functions = {name: getattr(module, name) for name in names}
    return compile_object(
        {
            name: (function, over_block if name in tasks.GENERATED else over_arrays)
            for name, function in functions.items()
            if function.__name__ == name
        }
    )


def _answer(request: dict[str, Any]) -> dict[str, str]:
    try:
        content = build_functions(**request) if request else build_engine()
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
        for line in sys.stdin:
            print(
                f"\n{sys.argv[1]}{json.dumps(_answer(json.loads(line)))}", file=answers, flush=True
            )
            gc.collect()
