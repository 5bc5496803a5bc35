"""Turn Numba functions into object code that runs without Numba.

Numba links, optimises and generates machine code for each function, and again for each caller
above it. Here it only writes each function's LLVM text, and the whole is optimised once. That
changes Numba for good, so only the compiler's own process imports this file.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen

from symfit.codegen.native import target_machine

Functions = Mapping[str, tuple[Any, tuple[Any, ...]]]  # by symbol, with the arguments' types

# Vectors that a loop works on at once, to fill the waits in a chain of operations: in a formula's
# long chains, and in the engine's short ones. LLVM would stop where the registers run out.
_INTERLEAVED = 4, 2


class _Text(codegen.JITCodeLibrary):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.texts: list[str] = []

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(str(module))

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


codegen.JITCPUCodegen._library_class = _Text
codegen.JITCPUCodegen.set_env = lambda *_: None


def _is_scalar(function: Any) -> bool:
    """Whether it loops only over parameters, of which there are too few for vectors to pay.

    A small helper must not be marked so, since the mark would pass to the loops that call it.
    """
    attributes = b" ".join(function.attributes)
    is_helper = "symfit" not in function.name or b"alwaysinline" in attributes
    return not is_helper and b"prefer-vector-width" not in attributes


def compile_object(functions: Functions, is_engine: bool = False) -> bytes:
    libraries: list[Any] = []
    symbols = {}
    for symbol, (function, arguments) in functions.items():
        function.compile(arguments)
        result = function.overloads[arguments]
        symbols[result.fndesc.mangled_name] = symbol
        libraries.append(result.library)
    for library in libraries:  # which grows as it goes
        libraries += [
            each for each in dict.fromkeys(library._linking_libraries) if each not in libraries
        ]

    machine, context = target_machine(), llvm.create_context()
    module = llvm.parse_assembly("", context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for text in (text for library in libraries for text in library.texts):
        part = llvm.parse_assembly(text, context)
        part.data_layout = module.data_layout
        module.link_in(part)
    for function in module.functions:
        if function.name in symbols:
            function.name, function.linkage = symbols[function.name], "external"
        elif function.linkage == llvm.Linkage.external and not function.is_declaration:
            function.linkage = "internal"
        if is_engine and _is_scalar(function):
            function.add_function_attribute("noimplicitfloat")
    for variable in module.global_variables:
        if not variable.is_declaration:
            variable.linkage = "internal"

    llvm.set_option("symfit", f"-force-vector-interleave={_INTERLEAVED[is_engine]}")
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_interleaving = True
    options.loop_unrolling, options.slp_vectorization = not is_engine, False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    for function in module.functions:
        if function.is_declaration and function.name.startswith(("numba_", "NRT_", "Py")):
            raise RuntimeError(f"compiled code needs {function.name}, which only Numba provides")
    return machine.emit_object(module)
