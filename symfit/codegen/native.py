"""Turn Numba functions into object code, and load that code without Numba.

Importing Numba and reading its own cache takes several times as long as a whole cached fit.
Functions that allocate nothing and call no Numba helper need only llvmlite to run.
"""

from __future__ import annotations

import os
import subprocess
import sys
from functools import cache
from types import ModuleType
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from symfit.codegen.cache import PACKAGE

_ENTRY = "symfit_entry"
_loaded: list[Any] = []  # machine code lives as long as its execution engine
_children: set[subprocess.Popen[bytes]] = set()


@cache
def processor() -> tuple[str, ...]:
    """What object code depends on, besides its source."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, llvmlite.__version__


def _target_machine() -> Any:
    triple, name, features, _ = processor()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=2, codemodel="jitdefault", jit=True
    )


def load(code: bytes) -> int:
    """The address of the code's function, which takes places for a result and an error first."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _loaded.append(engine)
    return engine.get_function_address(_ENTRY)


def emit(function: Any, signature: tuple[Any, ...], optimise: bool = False) -> bytes:
    function.compile(signature)
    name = function.overloads[signature].fndesc.mangled_name
    module, machine = llvm.parse_assembly(function.inspect_llvm(signature)), _target_machine()
    for part in module.functions:
        if part.is_declaration and part.name.startswith(("numba_", "NRT_", "Py")):
            raise RuntimeError(f"compiled code needs {part.name}, which only Numba provides")
        if part.name == name:
            part.name, part.linkage = _ENTRY, "external"
        elif not part.is_declaration:
            part.linkage = "internal"
    if optimise:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.slp_vectorization = False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def import_source(source: str, name: str) -> ModuleType:
    """Run generated source as a module."""
    import linecache

    module, filename = ModuleType(name), f"<{name}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    sys.modules[name] = module
    exec(compile(source, filename, "exec"), module.__dict__)
    return module


def compile_function(source: str, function: str, variables: int) -> bytes:
    """Compile one of the functions through which the engine uses a generated module."""
    from numba import types

    from symfit.engine.machine import OPTIONS, doubles

    module = import_source(source, f"symfit_kernel_{id(source):x}_{function}")
    for value in vars(module).values():
        getattr(value, "targetoptions", {}).update(OPTIONS)
    arguments = (
        (doubles, doubles) if function != "descend" else (types.float64[::1],) * (variables + 6)
    )
    return emit(getattr(module, function), (*arguments, types.int64))


def compile_engine(kind: str) -> bytes:
    """Compile the engine in a process of its own.

    Numba optimises a function again for each caller above it. With that switched off, which can
    be done only for a whole process, one pass over the finished engine takes half the time.
    """
    settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    paths = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path)])
    settings |= {"NUMBA_OPT": "0", "PYTHONPATH": paths}
    command = [sys.executable, "-P", "-m", __name__, kind]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=settings, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as child:
        _children.add(child)
        code, complaint = child.communicate()
        _children.discard(child)
    if child.returncode:
        raise RuntimeError(f"compiling the engine failed:\n{complaint.decode(errors='replace')}")
    return code


def abandon_compiling() -> None:
    for child in list(_children):
        child.kill()


if __name__ == "__main__":
    from symfit.engine.driver import make_entry
    from symfit.engine.job import job_type

    sys.stdout.buffer.write(emit(make_entry(sys.argv[1]), (job_type,), optimise=True))
