"""Emit a module, import it, and take the update steps yourself."""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

import symfit

data = Path(__file__).with_name("houses.csv")
area, price = np.loadtxt(data, delimiter=",", skiprows=1, unpack=True)

with tempfile.TemporaryDirectory() as folder:
    symfit.fit("m*x+b", data).emit(Path(folder, "line.py"))
    sys.path.insert(0, folder)
    line = importlib.import_module("line")  # from here on, symfit is not needed

print(f"price at 140: {line.predict(140):.4f}")

p = np.ones(2)
for _ in range(1000):
    p = line.step(p, area, price, 1e-5)
print(f"after 1000 steps of gradient descent: error {line.loss(p, area, price):.4f}")

p = line.damped_step(p, area, price, 0.0)
print(f"after one Gauss-Newton step: error {line.loss(p, area, price):.4f}")
