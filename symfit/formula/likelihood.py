"""Noise that depends on the fitted value, as the formulas that the generated code is made from."""

from __future__ import annotations

from typing import NamedTuple

FIT = "fit"  # what a formula of the noise calls the fitted value


class Likelihood(NamedTuple):
    """Rows are divided by the root of the variance (Fisher scoring); the deviance judges a step.

    Each formula is of one row's `y` and `fit`. The variance may use its other columns too.
    """

    variance: str
    deviance: str = ""  # without one, the fit is the fixed point of the weights
    computed: str = ""  # the deviance in a form that does not cancel
    inside: str = "fit"  # brought into its domain, and `knee` further
    is_at_edge: str = ""  # whether the row is likeliest at the edge of that domain
    pull: str = ""  # (y - fit)/variance, with its limit at that edge
    is_valid: str = "variance > 0"
    shown: str = ""  # the variance for people, if that differs
    extras: tuple[str, ...] = ()  # the columns that only the variance uses
    takes_trials: bool = False  # rows are shares of successes, and their weights the trials


def _divergence(count: str, mean: str) -> str:
    """Half a count's deviance. Both terms hold one ratio, whose rounding therefore cancels."""
    ratio = f"where({count} > 0, {count}/{mean}, 1)"
    return f"({count}*log({ratio}) - {mean}*where({count} > 0, {ratio} - 1, -1))"


POISSON = Likelihood(
    variance="fit",
    deviance="2*(y*log(y/fit) - (y - fit))",
    computed=f"2*{_divergence('y', 'fit')}",
    inside="where(fit < knee, knee, fit)",
    is_at_edge="y <= 0",
    pull="where(y > 0, (y - fit)/fit, -1)",
    is_valid="fit >= 0",
)
BINOMIAL = Likelihood(
    variance="fit*(1 - fit)",
    deviance="2*(y*log(y/fit) + (1 - y)*log((1 - y)/(1 - fit)))",
    computed=f"2*({_divergence('y', 'fit')} + {_divergence('(1 - y)', '(1 - fit)')})",
    inside="where(fit < knee, knee, where(fit > 1 - knee, 1 - knee, fit))",
    is_at_edge="y*(1 - y) <= 0",
    pull="where(y <= 0, -1, where(y >= 1, 1, y - fit))"
    "/where(y <= 0, 1 - fit, where(y >= 1, fit, fit*(1 - fit)))",
    is_valid="variance >= 0",
    takes_trials=True,
)
GAMMA = Likelihood(
    variance="fit**2",
    deviance="2*((y - fit)/fit - log(y/fit))",
    computed="2*(max(y/fit, 0) - 1 - log(max(y/fit, 0)))",  # `max` keeps the ratio whole
    inside="where(fit < knee*y, knee*y, fit)",
    is_valid="fit > 0",
)


class Weighing(NamedTuple):
    """Sigmas or weights that were given as formulas."""

    texts: tuple[str, ...]  # by part, as typed
    whole: str  # for all parts, in the equation's names
    others: tuple[str, ...]  # the columns in it that the equation lacks
    uses_others: tuple[bool, ...]  # by part
    has_fit: bool
    is_sigma: bool

    @property
    def likelihood(self) -> Likelihood:
        """A sigma that has turned negative is refused like any other, though its square is not."""
        variance = f"({self.whole})*abs({self.whole})" if self.is_sigma else f"1/({self.whole})"
        shown = f"({self.whole})**2" if self.is_sigma else ""
        return Likelihood(variance, shown=shown, extras=self.others)
