"""Counts of hits, and their sampling error."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from scipy.stats import binomtest

Key = tuple[str, str, int]  # the kind of hit, its name, and the book's policies


@dataclass(frozen=True)
class Rate:
    hits: int = 0
    draws: int = 0

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.hits + other.hits, self.draws + other.draws)

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at 95%."""
        low, high = binomtest(self.hits, self.draws).proportion_ci()
        return float(low), float(high)

    def against(self, lowest: float, highest: float) -> str:
        """Whether the target range is within sampling error, and if not, on which side the rate falls."""
        low, high = self.interval
        return "too low" if high < lowest else "too high" if low > highest else "met"

    def __str__(self) -> str:
        return f"{self.hits}/{self.draws}"

    def in_full(self) -> str:
        low, high = self.interval
        return f"{self.hits / self.draws:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def tally(hits: Iterable[tuple[Key, bool]]) -> dict[Key, Rate]:
    rates: dict[Key, Rate] = defaultdict(Rate)
    for key, hit in hits:
        rates[key] += Rate(int(hit), 1)
    return dict(rates)
