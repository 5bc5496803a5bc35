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


def compile_object(functions: Functions, is_scalar: bool = False) -> bytes:
    """With `is_scalar`, only functions that ask for wide vectors get any."""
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
        if is_scalar and not any(b"prefer-vector-width" in each for each in function.attributes):
            function.add_function_attribute("noimplicitfloat")
    for variable in module.global_variables:
        if not variable.is_declaration:
            variable.linkage = "internal"

    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.loop_interleaving = True, False
    options.loop_unrolling = options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    for function in module.functions:
        if function.is_declaration and function.name.startswith(("numba_", "NRT_", "Py")):
            raise RuntimeError(f"compiled code needs {function.name}, which only Numba provides")
    return machine.emit_object(module)
