"""100 devices of 100 points, every value changing at every poll, to mosquitto at QoS 1."""

import json
from statistics import median

import pytest

from perf.rig import rig, tool
from tests.support.brokers import NatsServer


def against_baseline(folder, period, seconds):
    with rig(folder / "baseline", period) as plain:
        plain.start_baseline()
        theirs = plain.measure(seconds)
    with rig(folder / "ours", period) as plant:
        plant.start_gateway()
        ours = plant.measure(seconds)
    assert ours.pop("wrong") == ours.pop("gaps") == 0
    return ours | {
        "baseline_us_per_value": theirs["us_per_value"],
        "baseline_values_per_s": theirs["values_per_s"],
        "cpu_ratio": ours["us_per_value"] / theirs["us_per_value"],
        "throughput_ratio": ours["values_per_s"] / theirs["values_per_s"],
    }


@pytest.mark.parametrize(("period", "most"), [(1, 0.7), (0.1, 0.5)])
def test_cpu_per_value(figures, tmp_path, seconds, period, most):
    assert figures(lambda: against_baseline(tmp_path, period, seconds))["cpu_ratio"] <= most


def test_saturation(figures, tmp_path, seconds):
    """At 2 ms neither can keep up. At 10 ms the gateway can, and the period would cap the ratio."""
    assert figures(lambda: against_baseline(tmp_path, 0.002, seconds))["throughput_ratio"] >= 4


def test_jitter_while_invokes_saturate_the_core(figures, tmp_path, seconds):
    request = json.dumps({"capability": "read_points", "arguments": {"device_id": "d7"}})

    def measure():
        quiet, flooded, rates = [], [], []
        with NatsServer(tmp_path) as nats, rig(tmp_path, 1) as plant:
            plant.start_gateway({"url": nats.url, "streams": []})
            for _ in range(3):
                quiet.append(plant.measure(seconds)["jitter_p99_ms"])
                with tool("nats_peer", "flood", nats.url, "$edgeos.invoke.gw1", request) as flood:
                    flooded.append(plant.measure(seconds))
                    rates.append(flood.ask() / seconds)
        return {
            "quiet_p99_ms": median(quiet),
            "noise_ms": max(quiet) - min(quiet),
            "flooded_p99_ms": median(run["jitter_p99_ms"] for run in flooded),
            "flooded_cpu_percent": median(run["cpu_percent"] for run in flooded),
            "invokes_per_s": median(rates),
        }

    found = figures(measure)
    allowed = min(max(0.03 * found["quiet_p99_ms"], found["noise_ms"]), 1)
    assert found["flooded_p99_ms"] - found["quiet_p99_ms"] <= allowed
