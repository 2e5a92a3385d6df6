"""Side-by-side timing. A topic is a module with `measure(scratch: Path) -> Iterator[Result]`."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    work: str
    measured: str  # The raw figures, with their units.
    figure: float  # What the target is about: usually a ratio.
    unit: str = "×"
    at_most: float | None = None
    at_least: float | None = None

    def row(self) -> str:
        target = ""
        if self.at_most is not None:
            target = f"≤ {self.at_most:g}" + ("" if self.figure <= self.at_most else " **missed**")
        if self.at_least is not None:
            target = f"≥ {self.at_least:g}" + ("" if self.figure >= self.at_least else " **missed**")
        figure = f"{self.figure:,.0f}" if self.figure >= 100 else f"{self.figure:.3g}"
        return f"| {self.work} | {self.measured} | {figure} {self.unit} | {target} |"


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def best_of(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The shortest time of each. They take turns, so that a busy moment costs all of them alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def duration(value: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if value >= scale:
            return f"{value / scale:,.0f} {unit}" if value >= 100 * scale else f"{value / scale:.3g} {unit}"
    return f"{value * 1e6:.3g} µs"


def peak_megabytes() -> float:
    """Of this process. `getrusage` would report its parent's peak, if that was higher at the fork."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
