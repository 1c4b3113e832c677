"""Searches for the load at which a sensor begins to lose packets."""

import math
from collections.abc import Callable
from typing import NamedTuple

CLOSE_ENOUGH = 1.05  # the lowest rate that lost, over the highest that did not
MOST_TRIALS = 8


class Trial(NamedTuple):
    megabits: float  # a second, as sent
    loss: float  # a share of the packets


class RateLimit(NamedTuple):
    held: float  # Mb/s; 0 if every trial lost packets
    lost_at: float | None  # None if the sender's top speed lost none

    def __str__(self) -> str:
        if self.lost_at is None:
            return f"{self.held:,.0f}+ (the sender's limit)"
        if self.lost_at < self.held:
            return f"{self.held:,.0f} (unsteady: also lost at {self.lost_at:,.0f})"
        return f"{self.held:,.0f} (lost at {self.lost_at:,.0f})" if self.held else f"under {self.lost_at:,.0f}"


def highest_rate(attempt: Callable[[int | None], Trial]) -> RateLimit:
    """`attempt` sends at so many Mb/s, or at top speed for None."""
    trial = attempt(None)
    if not trial.loss:
        return RateLimit(trial.megabits, None)
    held, lost_at = 0.0, trial.megabits
    for _ in range(MOST_TRIALS - 1):
        if lost_at <= held * CLOSE_ENOUGH:
            break
        # Until a rate holds, what got through says where to look.
        rate = math.sqrt(held * lost_at) if held else 0.7 * lost_at * max(1 - trial.loss, 0.1)
        trial = attempt(math.ceil(rate))
        if trial.loss:
            lost_at = min(lost_at, trial.megabits)
        else:
            held = max(held, trial.megabits)
    return RateLimit(held, lost_at)


def most_rules(holds: Callable[[int], bool], ceiling: int, within: float) -> int:
    """Multiplies the count until it fails or reaches the ceiling, and then narrows down to a factor of `within`."""
    held, count = 0, min(4, ceiling)
    while holds(count):
        if count == ceiling:
            return count
        held, count = count, min(16 * count, ceiling)
    while count > max(held * within, held + 1):
        middle = max(round(math.sqrt(held * count)), held + 1)
        held, count = (middle, count) if holds(middle) else (held, middle)
    return held
