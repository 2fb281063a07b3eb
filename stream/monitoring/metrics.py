"""The display's statistics, for Prometheus."""

import math
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ...engines.errors import UnspeckleError
from .statistics import Distribution, Statistics

BUCKETS_MS = (0.5, 1, 2, 5, 10, 16, 25, 33, 50, 100, 250, 1000, math.inf)


class _Collector(Collector):
    """Reads when asked, so a frame costs nothing extra."""

    def __init__(self, statistics: Statistics, restarts: Callable[[], int]) -> None:
        self._statistics = statistics
        self._restarts = restarts

    def collect(self) -> Iterator[Metric]:
        """It runs on the server's thread, so each dictionary is copied before it is walked."""
        now = self._statistics
        yield CounterMetricFamily("unspeckle_frames_captured", "Frames from the source.", now.counter.captured)
        yield CounterMetricFamily("unspeckle_frames_late", "Frames shown over the budget.", now.late)
        yield CounterMetricFamily("unspeckle_restarts", "Stages started again.", self._restarts())
        yield GaugeMetricFamily("unspeckle_budget_seconds", "The latency budget.", now.budget_ms / 1000)
        yield _frame_counts("shown", "engine", dict(now.engines))
        yield _frame_counts("dropped", "reason", dict(now.counter.dropped))

        latency = HistogramMetricFamily("unspeckle_latency_seconds", "From capture to the sinks.", labels=[])
        _add_series(latency, [], now.latency)
        yield latency
        stages = HistogramMetricFamily("unspeckle_stage_seconds", "In each stage.", labels=["stage"])
        for stage, durations in dict(now.stages).items():
            _add_series(stages, [stage], durations)
        yield stages


def _frame_counts(fate: str, label: str, counts: Mapping[str, int]) -> Metric:
    frames = CounterMetricFamily(f"unspeckle_frames_{fate}", f"Frames {fate}, by {label}.", labels=[label])
    for name, count in counts.items():
        frames.add_metric([name], count)
    return frames


def _add_series(histogram: HistogramMetricFamily, labels: list[str], durations: Distribution) -> None:
    counts = dict(durations.counts)
    buckets = []
    for edge_ms in BUCKETS_MS:
        name = "+Inf" if edge_ms == math.inf else str(edge_ms / 1000)
        buckets.append((name, sum(count for duration_ms, count in counts.items() if duration_ms <= edge_ms)))
    total_ms = sum(duration_ms * count for duration_ms, count in counts.items())
    histogram.add_metric(labels, buckets, total_ms / 1000)


def serve_metrics(port: int, statistics: Statistics, restarts: Callable[[], int]) -> None:
    registry = CollectorRegistry()
    registry.register(_Collector(statistics, restarts))
    try:
        start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise UnspeckleError(f"cannot serve metrics on port {port}: {error.strerror}; choose another") from error
