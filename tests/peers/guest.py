"""The rows that need counters, and so run in the lab. Their times are emulated."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from measure import (
    beyond,
    empty_program,
    fast_sampling,
    interleave,
    many,
    on_cpu,
    rdt_trace,
    running,
    show,
    show_ratio,
    sleepers,
    switch_ring,
)

ROUNDS = int(os.environ.get("ROUNDS", "5"))
WINDOW_SECONDS = 2
LIMBO_SECONDS = 2  # until the RMIDs of the last tool are free again
RESCTRL = Path("/sys/fs/resctrl")
PQOS = ["pqos", "-I", "--disable-mon-ipc", "--disable-mon-llc_miss", "-i", "1", "-u", "csv"]

Tool = Callable[[], contextlib.AbstractContextManager[object]]


def observers(pids: str, prefix: Sequence[str] = ()) -> dict[str, Tool]:
    """Both tools, reading the same three events of each process every 100 ms."""
    return {
        "no observer": contextlib.nullcontext,
        "pqos": lambda: running([*prefix, "stdbuf", "-oL", *PQOS, "-p", f"all:{pids}"], "Time,PID"),
        "rdt-trace": lambda: rdt_trace("-I", "100", "-A", "-p", pids, prefix=prefix),
    }


def under_each(tools: Mapping[str, Tool], measure: Callable[[], float]) -> dict[str, list[float]]:
    def under(tool: Tool) -> Callable[[], float]:
        def case() -> float:
            time.sleep(LIMBO_SECONDS)
            with tool():
                return measure()

        return case

    return interleave(ROUNDS, {name: under(tool) for name, tool in tools.items()})


def cpu_ms_per_second(excluded: str) -> float:
    """Of every thread in the machine, kworkers included, but the workloads and this script."""
    skipped = {*excluded.split(","), str(os.getpid())}

    def run_ns() -> dict[Path, int]:
        times = {}
        for path in Path("/proc").glob("[0-9]*/task/*/schedstat"):
            if path.parts[2] not in skipped:
                with contextlib.suppress(OSError):
                    times[path] = int(path.read_text().split()[0])
        return times

    begin, before = time.monotonic(), run_ns()
    time.sleep(WINDOW_SECONDS)
    end, after = time.monotonic(), run_ns()
    return sum(ns - before.get(path, 0) for path, ns in after.items()) / 1e6 / (end - begin)


@contextlib.contextmanager
def folders(parent: Path, count: int) -> Iterator[list[Path]]:
    made = [parent / f"bench{number}" for number in range(count)]
    with contextlib.ExitStack() as stack:
        for folder in made:
            folder.mkdir()
            stack.callback(folder.rmdir)
        yield made


@contextlib.contextmanager
def bare_loop(pids: str) -> Iterator[None]:
    """Reads each process's three counters in the one L3 that it runs on: they alternate."""
    with folders(RESCTRL / "mon_groups", len(pids.split(","))) as groups:
        files: list[Path] = []
        for index, (pid, group) in enumerate(zip(pids.split(","), groups, strict=True)):
            for task in Path(f"/proc/{pid}/task").iterdir():
                (group / "tasks").write_text(task.name)
            files += (group / f"mon_data/mon_L3_0{index % 2}").iterdir()
        loop = f"{os.environ['BUILD']}/tests/peers/bare-loop"
        with running([loop, *map(str, files)], "reading"):
            yield


def sampling() -> None:
    def busy(index: int) -> list[str]:
        return ["nice", "-n19", "rdt-workload", "--sleep-us=0", f"--cpu={1 + 2 * (index % 2)}"]

    def compare(kind: str, pids: str, tools: Mapping[str, Tool]) -> dict[str, list[float]]:
        added = beyond("no observer", under_each(tools, lambda: cpu_ms_per_second(pids)))
        show(f"Sampling 16 {kind} processes at 100 ms: added CPU ms per second (emulated)", added)
        show_ratio(added, "rdt-trace", "pqos", 0.3)
        return added

    with sleepers(16) as pids:
        compare("idle", pids, observers(pids))
    with many(16, busy) as pids:
        drop_in = ["rdt-trace", *PQOS, "-p", f"all:{pids}"]
        tools = observers(pids) | {
            "rdt-trace pqos": lambda: running(drop_in, "Time,PID"),
            "bare loop": lambda: bare_loop(pids),
        }
        added = compare("busy", pids, tools)
        show_ratio(added, "rdt-trace", "bare loop", 1.2)
        show_ratio(added, "rdt-trace pqos", "pqos", 0.3)
        show_ratio(added, "rdt-trace pqos", "bare loop", 1.2)


def counters() -> None:
    """A ring of four, each with its own RMID, so that every switch loads another."""

    def ring(parent: Path, file: str, tool: Tool = contextlib.nullcontext) -> float:
        time.sleep(LIMBO_SECONDS)
        with folders(parent, 4) as made, tool():
            return switch_ring(1, [str(folder / file) for folder in made])

    def monitor() -> contextlib.AbstractContextManager[object]:
        return rdt_trace("--for-each-cgroup", "bench*", prefix=on_cpu(2))

    cgroups = Path("/sys/fs/cgroup")
    results = interleave(
        ROUNDS,
        {
            "one RMID": lambda: ring(cgroups, "cgroup.procs"),
            "resctrl alone": lambda: ring(RESCTRL / "mon_groups", "tasks"),
            "rdt-trace": lambda: ring(cgroups, "cgroup.procs", monitor),
        },
    )
    show("Context switch that changes the RMID, ns (emulated)", results)
    show_ratio(results, "rdt-trace", "resctrl alone")


def msr() -> None:
    """The driver writes a register once for every 8 bytes. The lab ignores this one."""
    energy_perf_bias, batch, batches = 0x1B0, 4096, 20
    os.sched_setaffinity(0, {1})

    def write_ns() -> float:
        times = []
        with open("/dev/cpu/1/msr", "wb", buffering=0) as device:
            for _ in range(batches):
                begin = time.perf_counter_ns()
                written = os.pwrite(device.fileno(), bytes(8 * batch), energy_perf_bias)
                times.append((time.perf_counter_ns() - begin) / (written / 8))
        return min(times)

    with sleepers(1) as idle:
        tools: dict[str, Tool] = {
            "nothing attached": contextlib.nullcontext,
            "empty program": lambda: empty_program("write_msr"),
            "rdt-trace": lambda: rdt_trace("-p", idle),
        }
        added = beyond("nothing attached", under_each(tools, write_ns))
    show("Added ns per write of another MSR (emulated)", added)
    show_ratio(added, "rdt-trace", "empty program", 1.2)


def footprint() -> None:
    """A resident fills the L3 and stops; the observer samples from the other CPU on that L3."""
    os.sched_setaffinity(0, {3})
    group = RESCTRL / "mon_groups/resident"

    def evicted_kib() -> float:
        group.mkdir()
        fill = (
            f'open T, ">{group}/tasks"; print T 0; close T; $m = "a"; $m x= 8 << 20; kill STOP, $$'
        )
        with subprocess.Popen([*on_cpu(0), "perl", "-e", fill]) as resident:
            os.waitpid(resident.pid, os.WUNTRACED)
            occupancy = group / "mon_data/mon_L3_00/llc_occupancy"
            before = int(occupancy.read_text())
            time.sleep(WINDOW_SECONDS)
            after = int(occupancy.read_text())
            resident.kill()
        group.rmdir()
        return (before - after) / 1024

    with sleepers(4) as pids:
        results = under_each(observers(pids, on_cpu(1)), evicted_kib)
    show("KiB of a resident's 4,096 evicted by 2 s of sampling (simulated cache)", results)
    show_ratio(results, "rdt-trace", "pqos")


ROWS: dict[str, Callable[[], None]] = {
    "sampling": sampling,
    "counters": counters,
    "msr": msr,
    "fast": lambda: fast_sampling("in the lab (emulated)"),
    "footprint": footprint,
}

if __name__ == "__main__":
    subprocess.run(["mount", "-t", "resctrl", "resctrl", str(RESCTRL)], check=True)
    ROWS[sys.argv[1]]()
