"""The tallies of requests, as Prometheus reads them and as the console draws them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from veilface.core.decision import Reason
from veilface.core.records import StoreHealth
from veilface.service.signin import Outcome
from veilface.service.web.store.tables import moment
from veilface.service.web.store.tallies import BOUNDS, Tallies, Tally, this_hour


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    accepted: int
    refused: int
    undecided: int
    mean_ms: float | None
    p95_ms: float | None  # Estimated from buckets.


def activity(tallies: Tallies, periods: int, hours: int) -> list[Period]:
    """Attempts in so many periods of so many hours each, the last of which ends with this hour."""
    first = this_hour() + 1 - periods * hours
    grouped = defaultdict(list)
    for tally in tallies.since(first):
        if tally.reason:
            grouped[(tally.hour - first) // hours].append(tally)
    return [_period(first + number * hours, grouped[number]) for number in range(periods)]


def _period(hour: int, tallies: Sequence[Tally]) -> Period:
    total = sum(tally.requests for tally in tallies)
    accepted = sum(tally.requests for tally in tallies if tally.reason == Reason.MATCH)
    refused = sum(tally.requests for tally in tallies if Outcome(Reason(tally.reason), "").refused)
    mean = p95 = None
    if total:
        mean = 1000 * sum(tally.seconds for tally in tallies) / total
        bucket = next(n for n, count in enumerate(_cumulative(tallies)) if count >= 0.95 * total)
        within = [tally for tally in tallies if tally.bucket == bucket]
        p95 = 1000 * sum(t.seconds for t in within) / sum(t.requests for t in within)
    return Period(moment(hour * 3600), accepted, refused, total - accepted - refused, mean, p95)


def _cumulative(tallies: Sequence[Tally]) -> list[int]:
    counts = [0] * len(BOUNDS)
    for tally in tallies:
        counts[tally.bucket] += tally.requests
    return list(accumulate(counts))


@dataclass(frozen=True)
class Metrics(Collector):
    """No label names a person, a key or a resource."""

    tallies: Sequence[Tally]
    stores: Sequence[StoreHealth]

    def collect(self) -> Iterator[Metric]:
        answers: Counter[tuple[str, ...]] = Counter()
        reasons: Counter[tuple[str, ...]] = Counter()
        by_route = defaultdict(list)
        for tally in self.tallies:
            answers[tally.route, str(tally.status)] += tally.requests
            reasons[tally.route, tally.reason] += tally.requests
            by_route[tally.route].append(tally)
        yield _counter("requests", "Requests answered.", "status", answers)
        yield _counter("attempts", "Attempts, by how they ended.", "reason", reasons)

        seconds = HistogramMetricFamily("veilface_request_seconds", "Latency.", labels=["route"])
        for route, tallies in by_route.items():
            buckets = list(zip(map(floatToGoString, BOUNDS), _cumulative(tallies), strict=True))
            seconds.add_metric([route], buckets, sum(tally.seconds for tally in tallies))
        yield seconds

        up = GaugeMetricFamily("veilface_store_up", "Whether a store answers.", labels=["store"])
        for store in self.stores:
            up.add_metric([store.name], store.problem is None)
        yield up


def _counter(name: str, about: str, label: str, counts: Counter[tuple[str, ...]]) -> Metric:
    family = CounterMetricFamily(f"veilface_{name}", about, labels=["route", label])
    for labels, count in counts.items():
        if all(labels):
            family.add_metric(labels, count)
    return family
