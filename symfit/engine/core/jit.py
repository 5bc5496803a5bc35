"""How the solver is compiled.

It works on pointers and allocates nothing, so it needs no reference counts, and few of Numba's
passes. Numba would also optimise each function again for every caller above it; here that is left
to the topmost. Together these make it several times quicker to compile.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba import njit, types
from numba.core import codegen, compiler, compiler_machinery, typed_passes, untyped_passes

BARE: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class Unlinked(codegen.JITCodeLibrary):
    """A function as LLVM's text, which only its callers turn into machine code."""

    codegen: Any = SimpleNamespace(set_env=lambda *_: None)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.texts: list[str] = []

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(str(module))

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _get_module_for_linking(self) -> Any:
        module = link([self], binding.get_global_context())
        for function in module.functions:
            if function.linkage == binding.Linkage.external and not function.is_declaration:
                function.linkage = "linkonce_odr"
        return module


def link(libraries: list[Any], context: Any, left_out: Sequence[Any] = ()) -> Any:
    """One module, of these functions and all that they call."""
    module = binding.parse_assembly("", context)
    for library in libraries:  # which grows as it goes
        if not isinstance(library, Unlinked):
            module.link_in(library._get_module_for_linking(), preserve=True)
            continue
        for text in library.texts:
            module.link_in(binding.parse_assembly(text, context))
        called = dict.fromkeys(library._linking_libraries)
        libraries += [each for each in called if each not in libraries and each not in left_out]
    return module


class _FewPasses(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.library = Unlinked(self.state.targetctx.codegen(), "solver")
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
reducing_inlined = _jit(fastmath={"reassoc", "contract"}, forceinline=True)
# The same for a part of a function, which may also multiply by a reciprocal.
weighing = _jit(fastmath={"reassoc", "arcp"}, forceinline=True)
