"""Complex arithmetic as real formulas: the real and the imaginary half of each operation.

The first argument is a + 1j*b, and a second one c + 1j*d.
"""

HALVES = {
    "neg": ("-a", "-b"),
    "add": ("a + c", "b + d"),
    "mul": ("a*c - b*d", "a*d + b*c"),
    "inv": ("a/(a**2 + b**2)", "-b/(a**2 + b**2)"),
    "exp": ("exp(a)*cos(b)", "exp(a)*sin(b)"),
    "log": ("log(a**2 + b**2)/2", "atan2(b, a)"),
    "log10": ("log10(a**2 + b**2)/2", "atan2(b, a)/log(10)"),
    "sqrt": tuple(f"(a**2 + b**2)**0.25*{half}(atan2(b, a)/2)" for half in ("cos", "sin")),
    "pow": tuple(
        f"(a**2 + b**2)**(c/2)*exp(-d*atan2(b, a))*{half}(c*atan2(b, a) + d*log(a**2 + b**2)/2)"
        for half in ("cos", "sin")
    ),
    "sin": ("sin(a)*cosh(b)", "cos(a)*sinh(b)"),
    "cos": ("cos(a)*cosh(b)", "-sin(a)*sinh(b)"),
    "sinh": ("sinh(a)*cos(b)", "cosh(a)*sin(b)"),
    "cosh": ("cosh(a)*cos(b)", "sinh(a)*sin(b)"),
    # In forms that stay finite where cosh overflows.
    "tan": ("sin(2*a)/(cosh(2*b) + cos(2*a))", "tanh(2*b)/(1 + cos(2*a)/cosh(2*b))"),
    "tanh": ("tanh(2*a)/(1 + cos(2*b)/cosh(2*a))", "sin(2*b)/(cosh(2*a) + cos(2*b))"),
}
