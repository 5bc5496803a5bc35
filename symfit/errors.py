"""The one exception and the one warning that users see."""


class SymfitError(ValueError):
    """Bad input. The message gives the cause and the remedy."""


class FitWarning(UserWarning):
    """A result was produced, but something about it needs attention."""
