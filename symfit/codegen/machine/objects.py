"""Turn Numba functions into object code that runs without Numba.

Numba only writes each function's LLVM text, and the whole is optimised once. That changes Numba
for good, so only the compiler's own process imports this file.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm

from symfit.codegen.machine.native import CODE_MODEL, OPTIMISATION, processor
from symfit.codegen.machine.shortcuts import take_shortcuts
from symfit.engine.core.jit import link

Functions = Mapping[str, tuple[Any, tuple[Any, ...]]]  # by symbol, with the arguments' types

# Unroll the loops of a small matrix whole, and no loop whose length is unknown.
_UNROLLING = "-unroll-threshold=3000", "-unroll-runtime=false", "-unroll-max-upperbound=0"


take_shortcuts()


def _target_machine() -> Any:
    triple, name, features, _ = processor()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=OPTIMISATION, codemodel=CODE_MODEL, jit=True
    )


def _is_scalar(function: Any) -> bool:
    """Whether it loops only over parameters, of which there are too few for vectors to pay.

    A small helper must not be marked so, since the mark would pass to the loops that call it.
    """
    attributes = b" ".join(function.attributes)
    is_helper = "symfit" not in function.name or b"alwaysinline" in attributes
    return not is_helper and b"prefer-vector-width" not in attributes


def compile_object(
    defined: Functions, declared: Functions, interleave: int, is_engine: bool = False
) -> bytes:
    """Calls to the `declared` functions are left for another object to answer.

    Each loop works on `interleave` vectors at once.
    """
    symbols = {}
    libraries: list[Any] = []
    left_out: list[Any] = []
    for symbol, (function, arguments) in {**declared, **defined}.items():
        if symbol in defined:
            function.compile(arguments)
        result = function.overloads[arguments]
        symbols[result.fndesc.mangled_name] = symbol
        (libraries if symbol in defined else left_out).append(result.library)

    machine, module = _target_machine(), link(libraries, llvm.create_context(), left_out)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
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

    llvm.set_option("symfit", f"-force-vector-interleave={interleave}")
    for setting in _UNROLLING:
        llvm.set_option("symfit", setting)
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_interleaving = True
    options.loop_unrolling, options.slp_vectorization = True, False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    for function in module.functions:
        if function.is_declaration and function.name.startswith(("numba_", "NRT_", "Py")):
            raise RuntimeError(f"compiled code needs {function.name}, which only Numba provides")
    return machine.emit_object(module)
