"""Read what symfit derives from a formula, and the code that it writes for it."""

import inspect

import symfit

model = symfit.Model("a*exp(-k*x)+c")
print(model.explanation, end="\n\n")
for function in (model.module.derivatives, model.module.slopes, model.module.step):
    print(inspect.getsource(function.py_func))
