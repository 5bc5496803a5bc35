"""How the solver is compiled.

It works on pointers and allocates nothing, so it needs no reference counts, and few of Numba's
passes. Leaving out the others halves the time to compile it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.core import compiler, compiler_machinery, typed_passes, untyped_passes

BARE: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class _FewPasses(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler_machinery.PassManager("few passes")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            typed_passes.NopythonTypeInference,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


def _jit(fastmath: Any, forceinline: bool) -> Callable[..., Any]:
    """Both options are spelled out, since a function would otherwise take its first caller's."""

    def decorate(function: Callable[..., Any]) -> Any:
        options = {"fastmath": fastmath, "forceinline": forceinline, "pipeline_class": _FewPasses}
        jitted = njit(**BARE, **options)(function)
        # Numba would compile it again for each constant that it is called with.
        find = jitted.get_call_template
        jitted.get_call_template = lambda args, named: find([*map(types.unliteral, args)], named)
        return jitted

    return decorate


compiled = _jit(fastmath=False, forceinline=False)
inlined = _jit(fastmath=False, forceinline=True)
# A loop that may add its terms in any order, and so vectorises.
reducing = _jit(fastmath={"reassoc", "contract"}, forceinline=False)
# The same for a part of a function, which may also multiply by a reciprocal.
weighing = _jit(fastmath={"reassoc", "arcp"}, forceinline=True)
