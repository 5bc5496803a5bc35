"""Load object code without Numba.

Importing Numba and reading its own cache takes several times as long as a whole cached fit.
Functions that allocate nothing and call no Numba helper need only llvmlite to run.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

_BETWEEN = b"\n# the next object\n"


@cache
def processor() -> tuple[str, ...]:
    """What object code depends on, besides its source and Numba."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, llvmlite.__version__


def target_machine() -> Any:
    triple, name, features, _ = processor()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=2, codemodel="jitdefault", jit=True
    )


def joined(objects: Sequence[bytes]) -> bytes:
    return _BETWEEN.join(objects)


class Code:
    """Machine code from one object, or several joined. It lasts as long as this does."""

    def __init__(self, content: bytes) -> None:
        self._loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        for part in content.split(_BETWEEN):
            self._loader.add_object_file(llvm.ObjectFileRef.from_data(part))
        self._loader.finalize_object()

    def address(self, symbol: str) -> int:
        """0 if the code has no such function."""
        return self._loader.get_function_address(symbol)
