"""Merges snapshots of several processes' metrics.

prometheus-client's multiprocess mode needs a writable directory, adds work to every update, and
supports neither `set_function` nor the process collector.
"""

from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.samples import Sample

Snapshot = list[Metric]


def merge_snapshots(snapshots: Iterable[Snapshot]) -> Snapshot:
    """Sum the samples of each series. Creation and start times take their minimum."""
    families: dict[str, Metric] = {}
    series: dict[tuple[str, str, frozenset[tuple[str, str]]], Sample] = {}
    for snapshot in snapshots:
        for family in snapshot:
            if family.name not in families:
                families[family.name] = Metric(family.name, family.documentation, family.type)
            for sample in family.samples:
                key = (family.name, sample.name, frozenset(sample.labels.items()))
                if key in series:
                    is_timestamp = sample.name.endswith(("_created", "_start_time_seconds"))
                    values = (series[key].value, sample.value)
                    sample = sample._replace(value=min(values) if is_timestamp else sum(values))
                series[key] = sample
    for (family_name, _, _), sample in series.items():
        families[family_name].samples.append(sample)
    return list(families.values())


def select_cumulative(snapshot: Snapshot) -> Snapshot:
    """Return the families that must not decrease when their process exits."""
    return [
        family
        for family in snapshot
        if family.type != "gauge" or family.name == "melserve_log_lines_dropped"
    ]
