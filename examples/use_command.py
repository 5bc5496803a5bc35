"""Run the command from a program, and read its JSON record."""

import json
import subprocess
import sys
from pathlib import Path

data = Path(__file__).with_name("tmall.csv")
command = ["-m", "symfit", "m1*x**3+m2*x**2+m3*x+b", str(data), "--predict", "22", "--json"]
record = json.loads(subprocess.check_output([sys.executable, *command]))

(forecast,) = record["predictions"]
low, high = forecast["prediction"]
print(f"{record['status']}: sales in 2022 of {forecast['value']:.2f}, from {low:.0f} to {high:.0f}")
