"""Each benchmark reports its figures, and holds a target only as a ratio within its own run."""

import pytest

_LINES = []


def pytest_addoption(parser):
    parser.addoption("--seconds", type=float, default=10, help="length of each measurement")


@pytest.fixture
def seconds(request):
    return request.config.getoption("--seconds")


@pytest.fixture
def figures(benchmark, request):
    """Runs a measurement once, and keeps the figures that it returns."""

    def run(measurement):
        found = benchmark.pedantic(measurement, rounds=1)
        benchmark.extra_info.update(found)
        shown = ", ".join(
            f"{name} {value:,.{2 if abs(value) < 100 else 0}f}" for name, value in found.items()
        )
        _LINES.append(f"{request.node.name}: {shown}")
        return found

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for line in _LINES:
        terminalreporter.line(line)
