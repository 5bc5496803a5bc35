"""Generated modules, kept so that a change of template is reviewed as the code that users read.

After such a change, run `UPDATE_GOLDEN=1 pytest -k reviewed` and read the difference.
"""

import os
from pathlib import Path

import pytest

import symfit

GOLDEN = Path(__file__).parents[1] / "golden"
FORMULAS = {
    "line": "m*x+b",
    "cubic": "m1*x**3+m2*x**2+m3*x+b",
    "gaussian": "a*exp(-(x-m)**2/(2*s**2))+c",
}


@pytest.mark.parametrize("name", FORMULAS)
def test_the_module_is_as_it_was_reviewed(name):
    source, path = symfit.Model(FORMULAS[name]).source, GOLDEN / f"{name}.py"
    generated = source.partition(f"\n\n# {'=' * 98}")[0]  # the solver is reviewed where it is kept
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(generated, "utf-8")
    assert generated == path.read_text("utf-8")
    assert max(map(len, source.split("\n"))) <= 100


def test_the_source_does_not_depend_on_the_order_of_sets(process, tmp_path):
    formula = "a*exp(-k*x1)*sin(w*x2 + f) + b*x1*x2/(c + x1**n) + 0.3*x2"
    settings = os.environ | {"PYTHONHASHSEED": "1", "SYMFIT_CACHE_DIR": str(tmp_path)}
    ran = process("-m", "symfit", formula, "--emit", "-", env=settings)
    assert ran.out == symfit.Model(formula).source
