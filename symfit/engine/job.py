"""Let compiled code use the fields of a `layout.Job` through a pointer to it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from symfit.engine.layout import FIELDS, Job
from symfit.engine.machine import doubles
from symfit.engine.pairs import pair_type

_TYPES = {
    "integer": types.int64,
    "address": types.int64,
    "double": types.float64,
    "doubles": doubles,
    "integers": types.CPointer(types.int64),
    "pairs": types.CPointer(pair_type),
}


class JobType(types.Type):
    pass


job_type = JobType("Job")
register_model(JobType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = JobType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return _TYPES[FIELDS[name]]


def _place(context: Any, builder: Any, job: Any, name: str) -> Any:
    start = builder.gep(job, [ir.IntType(64)(getattr(Job, name).offset)])
    return builder.bitcast(start, context.get_value_type(_TYPES[FIELDS[name]]).as_pointer())


@lower_getattr_generic(JobType)
def _read(context: Any, builder: Any, kind: Any, job: Any, name: str) -> Any:
    return builder.load(_place(context, builder, job, name))


@lower_setattr_generic(JobType)
def _write(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    value = context.cast(builder, args[1], signature.args[1], _TYPES[FIELDS[name]])
    builder.store(value, _place(context, builder, args[0], name))
