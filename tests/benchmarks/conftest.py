"""Speed beside a peer, in one run and on one thread. Run with `pytest tests/benchmarks`."""

import time

import pytest
from threadpoolctl import threadpool_limits

REPORT = []


@pytest.fixture(autouse=True)
def one_thread():
    import cv2

    cv2.setNumThreads(1)
    with threadpool_limits(1):
        yield


def timed(function, clock):
    start = clock()
    result = function()
    return clock() - start, result


@pytest.fixture
def report(request):
    """Add a measured figure to the closing summary."""
    return lambda text: REPORT.append(f"{request.node.name}: {text}")


@pytest.fixture
def compare(request, benchmark, report):
    """Time `ours` and `peer`, report the ratio of their best times, and return both results.

    The ratio is never asserted. Assert equal quality on the results.
    """
    marker = request.node.get_closest_marker("benchmark")
    clock = marker.kwargs["timer"] if marker else time.perf_counter

    def run(ours, peer, *, peer_name, goal, rounds=3):
        our_result = benchmark.pedantic(ours, rounds=rounds, warmup_rounds=1)
        peer_runs = [timed(peer, clock) for _ in range(rounds)]
        our_seconds, peer_seconds = benchmark.stats.stats.min, min(seconds for seconds, _ in peer_runs)
        ratio = peer_seconds / our_seconds
        benchmark.extra_info.update(peer=peer_name, peer_seconds=peer_seconds, ratio=ratio, goal=goal)
        verdict = "met" if ratio >= goal else "MISSED"
        report(
            f"{ratio:.2f}x {peer_name} ({our_seconds:.4g} s, {peer_seconds:.4g} s); goal {goal:g}x {verdict}"
        )
        return our_result, peer_runs[-1][1]

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("speed beside the peers")
    for line in REPORT:
        terminalreporter.line(line)
