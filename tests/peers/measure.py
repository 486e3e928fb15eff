"""What the benchmarks share: tools running in the background, rounds, and the table of results."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

Series = list[float]
DEADLINE_SECONDS = 60


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"bench: {' '.join(command)[:200]} failed:\n{done.stderr}")
    return done.stdout


def on_cpu(cpu: int) -> list[str]:
    return ["taskset", "-c", str(cpu)]


def records_in(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


@contextlib.contextmanager
def running(command: Sequence[str], ready: str = "") -> Iterator[int]:
    """Runs a command until the block ends, which begins once its output holds `ready`."""
    with tempfile.NamedTemporaryFile("a") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + DEADLINE_SECONDS
            while ready not in (output := Path(log.name).read_text(errors="replace")):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"bench: {' '.join(command)[:200]} did not start:\n{output}")
                time.sleep(0.02)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(DEADLINE_SECONDS)


@contextlib.contextmanager
def many(count: int, command: Callable[[int], Sequence[str]]) -> Iterator[str]:
    """Runs several commands, and gives their pids as a list for -p."""
    with contextlib.ExitStack() as stack:
        yield ",".join(str(stack.enter_context(running(command(n)))) for n in range(count))


def sleepers(count: int) -> contextlib.AbstractContextManager[str]:
    return many(count, lambda _: ["sleep", "3600"])


def rdt_trace(
    *arguments: str, prefix: Sequence[str] = ()
) -> contextlib.AbstractContextManager[int]:
    return running([*prefix, "rdt-trace", "stat", "-j", *arguments], '"header"')


def empty_program(tracepoint: str) -> contextlib.AbstractContextManager[int]:
    return running([f"{os.environ['BUILD']}/tests/peers/empty-hook", tracepoint], "attached")


def switch_ring(cpu: int, files: Sequence[str]) -> float:
    """Nanoseconds per switch among processes that each join a cgroup or a resctrl group."""
    return float(output_of(*on_cpu(cpu), f"{os.environ['BUILD']}/tests/peers/switch-ring", *files))


def interleave(rounds: int, cases: Mapping[str, Callable[[], float]]) -> dict[str, Series]:
    """Measures every case once a round, in turning order, so that drift hits all of them alike."""
    names = list(cases)
    results: dict[str, Series] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(cases[name]())
    return results


def beyond(baseline: str, results: Mapping[str, Series]) -> dict[str, Series]:
    """Each other case, less the baseline of the same round."""
    return {
        name: [value - base for value, base in zip(series, results[baseline], strict=True)]
        for name, series in results.items()
        if name != baseline
    }


def spread(series: Series, digits: int) -> str:
    low, median, high = statistics.quantiles(series, n=4, method="inclusive")
    return f"{median:10.{digits}f}  ({low:.{digits}f} .. {high:.{digits}f})"


def show(title: str, results: Mapping[str, Series], digits: int = 0) -> None:
    print(f"\n{title}")
    for name, series in results.items():
        print(f"  {name:<48}{spread(series, digits)}", flush=True)


def show_ratio(
    results: Mapping[str, Series], ours: str, theirs: str, target: float | None = None
) -> None:
    reference = statistics.median(results[theirs])
    if reference <= 0:
        print(f"  {ours} / {theirs}: lost in the noise")
        return
    ratios = [value / reference for value in results[ours]]
    verdict = ""
    if target is not None:
        verdict = (
            f"  target {target:.2f}: {'met' if statistics.median(ratios) <= target else 'MISSED'}"
        )
    print(f"  {f'{ours} / {theirs}':<48}{spread(ratios, 2)}{verdict}", flush=True)


def fast_sampling(place: str, *options: str) -> None:
    """Three monitors at -I 1. Without drift, every millisecond is a tick taken or reported missed."""
    with sleepers(2) as pids:
        arguments = ["-j", "-I", "1", "--duration", "3s", "-A", "-p", pids, "-C", "core=0"]
        records = records_in(output_of("rdt-trace", "stat", *options, *arguments))
    own = [
        record for record in records if record.get("monitor") == records[0]["monitors"][-1]["name"]
    ]
    # The last sample is the end's, not a tick's.
    ends = [record["end_ns"] for record in own if record["type"] == "sample"][:-1]
    summary = next(record for record in own if record["type"] == "summary")
    due = (ends[-1] - summary["start_ns"]) // 1_000_000
    missed = summary["cost"]["missed_ticks"]
    print(f"\nFast sampling, -I 1, {place}")
    print(f"  {due} ticks due: {len(ends)} taken, {missed} reported missed,", end=" ")
    print(f"{due - len(ends) - missed} of drift", flush=True)
