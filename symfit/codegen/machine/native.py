"""Load object code without Numba.

Importing Numba and reading its own cache takes several times as long as a whole cached fit.
Functions that allocate nothing and call no Numba helper need only LLVM's loader. Even
`llvmlite.binding` takes a tenth of the command's time to import, so this makes the few calls that
it would make to its library, whose version is capped.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence
from ctypes import PyDLL, byref, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any, NamedTuple

import llvmlite
from llvmlite.utils import get_library_name

OPTIMISATION, CODE_MODEL = 2, "jitdefault"
_BETWEEN = b"\n# the next object\n"


@cache
def _library() -> PyDLL:
    """Its calls keep the GIL, so no two of them overlap, and no fork falls within one."""
    library = PyDLL(os.path.join(llvmlite.__path__[0], "binding", get_library_name()))
    library.LLVMPY_InitializeNativeTarget()
    library.LLVMPY_InitializeNativeAsmPrinter()
    return library


def _call(name: str, *arguments: Any, gives: Any = None) -> Any:
    function = _library()[f"LLVMPY_{name}"]
    function.restype = gives
    return function(*arguments)


def _text(name: str) -> str:
    _call(name, byref(text := c_char_p()))
    return (text.value or b"").decode()


def _new(name: str, *arguments: Any, explains: bool = False) -> c_void_p:
    """`explains` says that the function ends with an argument for the cause of a failure."""
    cause = c_char_p()
    made = _call(name, *arguments, *([byref(cause)] if explains else []), gives=c_void_p)
    if not made:
        raise RuntimeError(f"LLVM's {name} failed: {(cause.value or b'').decode()}")
    return c_void_p(made)


class Processor(NamedTuple):
    """What object code depends on, besides its source and Numba."""

    triple: str
    name: str
    features: str
    llvmlite: str


@cache
def processor() -> Processor:
    features = sorted(_text("GetHostCPUFeatures").split(","), key=lambda feature: feature[1:])
    triple, name = _text("GetProcessTriple"), _text("GetHostCPUName")
    return Processor(triple, name, ",".join(features), llvmlite.__version__)


def _new_loader(context: c_void_p) -> c_void_p:
    """As `create_mcjit_compiler` makes one for an empty module."""
    triple, name, features, _ = processor()
    target = _new("GetTargetFromTriple", triple.encode(), explains=True)
    suffix = "-elf" if os.name == "nt" else ""  # the only kind of object that it loads there
    machine = _new(
        "CreateTargetMachine",
        *(target, (triple + suffix).encode(), name.encode(), features.encode()),
        *(c_int(OPTIMISATION), b"default", CODE_MODEL.encode(), c_int(0), c_int(1), b""),
    )
    module = _new("ParseAssembly", context, b"", explains=True)
    # On ARM code must lie near its data, which llvmlite's own memory manager sees to.
    is_arm = triple.startswith(("aarch64", "arm64"))
    return _new("CreateMCJITCompiler", module, machine, c_bool(is_arm), explains=True)


def _dispose(loader: c_void_p, context: c_void_p) -> None:
    _call("DisposeExecutionEngine", loader)
    _call("ContextDispose", context)


def joined(objects: Sequence[bytes]) -> bytes:
    return _BETWEEN.join(objects)


class Code:
    """Machine code from one object, or several joined. It lasts as long as this does."""

    def __init__(self, content: bytes) -> None:
        context = _new("ContextCreate")  # its own, since Numba may be at work on another thread
        self._loader = _new_loader(context)
        weakref.finalize(self, _dispose, self._loader, context).atexit = False
        for part in content.split(_BETWEEN):
            file = _new("CreateObjectFile", part, c_size_t(len(part)))
            _call("MCJITAddObjectFile", self._loader, file)
            _call("DisposeObjectFile", file)
        _call("FinalizeObject", self._loader)

    def address(self, symbol: str) -> int:
        """0 if the code has no such function."""
        return _call("GetFunctionAddress", self._loader, symbol.encode(), gives=c_uint64)
