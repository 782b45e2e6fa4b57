"""A week's samples as lines, in a box of 100 by 100 that the style sheet stretches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fleetcrew.kube import readable
from fleetcrew.planning.prices import money
from fleetcrew.state import trends
from fleetcrew.state.trends import Prices, Requests

# A longer time without a sample is drawn as a gap. Prices may come from a daily schedule.
_GAP_IN_REQUESTS_SECONDS = 2 * trends.STEP_SECONDS
_GAP_IN_PRICES_SECONDS = 26 * trends.STEP_SECONDS


class Line(NamedTuple):
    name: str
    path: str
    first: str
    last: str


class Chart(NamedTuple):
    title: str
    top: str
    lines: list[Line]


def of_week(requests: Sequence[Requests], prices: Sequence[Prices], now: float) -> list[Chart]:
    charts = []
    if requests:
        across = _Axis([each.at for each in requests], now, _GAP_IN_REQUESTS_SECONDS)
        cpu = {
            "Requested": [each.cpu for each in requests],
            "Allocatable": [each.allocatable_cpu for each in requests],
        }
        memory = {
            "Requested": [float(each.memory) for each in requests],
            "Allocatable": [float(each.allocatable_memory) for each in requests],
        }
        charts.append(_chart("CPU", across, cpu, _cores))
        charts.append(_chart("Memory", across, memory, lambda size: readable.size(int(size))))
    if prices := [each for each in prices if each.currency == prices[-1].currency]:
        across = _Axis([each.at for each in prices], now, _GAP_IN_PRICES_SECONDS)
        paid = {"All nodes": [p.hourly for p in prices], "Idle": [p.idle for p in prices]}
        title = f"Price, {prices[-1].currency} an hour"
        charts.append(_chart(title, across, paid, lambda price: money.figure(price, None)))
    return charts


class _Axis(NamedTuple):
    times: Sequence[int]
    now: float
    gap_seconds: int

    def path(self, heights: Sequence[float]) -> str:
        """Each stretch starts with a line of no length, so that a lone sample shows as a dot."""
        steps, previous = [], 0
        for at, height in zip(self.times, heights, strict=True):
            point = f"{100 - 100 * (self.now - at) / trends.SPAN_SECONDS:.1f} {100 - height:.1f}"
            steps.append(f"M{point}h0" if at - previous > self.gap_seconds else f"L{point}")
            previous = at
        return "".join(steps)


def _chart(
    title: str, across: _Axis, series: dict[str, list[float]], written: Callable[[float], str]
) -> Chart:
    top = max(map(max, series.values()))
    lines = [
        Line(
            name=name,
            path=across.path([100 * each / (top or 1) for each in samples]),
            first=written(samples[0]),
            last=written(samples[-1]),
        )
        for name, samples in series.items()
    ]
    return Chart(title, written(top), lines)


def _cores(cores: float) -> str:
    return f"{cores:,.2f}".rstrip("0").removesuffix(".")
