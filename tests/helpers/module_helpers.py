"""Emitted modules. Each takes ten seconds to compile its solver, so tests share them."""

import re
from functools import cache

from symfit.codegen.source.module import import_source

_NAMES = "FITTED|HELD|BOUNDS|LOSS|IS_WEIGHTED|LEVELS|ORIGINS|TIME_UNITS|CENTRED"
_SETTING = re.compile(rf"^(?:{_NAMES}) = .*\n(?:    .*\n)*(?:[\]}}].*\n)?", re.MULTILINE)


@cache
def _module(code):
    return import_source(code, f"emitted_{_module.cache_info().currsize}")


def emitted(fit):
    """The module of a fit or a model. The next call for that formula changes its settings."""
    source = fit.source
    module = _module(_SETTING.sub("", source))
    exec("".join(_SETTING.findall(source)), vars(module))
    return module
