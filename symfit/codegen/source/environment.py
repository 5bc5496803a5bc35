"""Jinja, as our templates need it."""

from __future__ import annotations

import sys
from functools import cache as remembered

import jinja2
from jinja2.bccache import Bucket

from symfit.codegen.machine import cache
from symfit.files import PACKAGE, TEMPLATES


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling the templates takes several times as long as filling them."""

    def _name(self, bucket: Bucket) -> str:
        makers = sys.version, jinja2.__version__, cache.fingerprint(PACKAGE / "codegen/source")
        return f"template_{cache.name_for(bucket.key, bucket.checksum, makers)}.pyc"

    def load_bytecode(self, bucket: Bucket) -> None:
        if content := cache.read(self._name(bucket)):
            bucket.bytecode_from_string(content)

    def dump_bytecode(self, bucket: Bucket) -> None:
        cache.write(self._name(bucket), bucket.bytecode_to_string())


@remembered
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters["commas"] = ", ".join
    made.filters["tuple"] = lambda items: f"{items[0]}," if len(items) == 1 else ", ".join(items)
    made.filters["quoted"] = '"{}"'.format  # only names, which hold no quotes
    made.filters["numbered"] = "{1}{0}".format
    made.filters["indexed"] = "{1}[{0}]".format
    return made
