"""`serve` on this machine's own kernel, among 1,000 cgroups of which ten come and go each second.

Each cgroup holds a `cat` that reads a pipe. A byte in the pipe wakes it, and it exits when the pipe
closes, so none outlives this program.
"""

import contextlib
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from measure import DEADLINE_SECONDS
from scene_cgroups import cgroup_mount

MINUTES = int(os.environ.get("MINUTES", "10"))
CGROUPS = 1000
STEPS_PER_SECOND = 10  # Each step replaces one cgroup.
WAKES_PER_STEP = 20  # So a process wakes every 5 s, on average.
SCRAPE_SECONDS = 15
MIB = 1 << 20


class Services:
    """Cgroups that look like systemd's services, so that `serve` takes each for a workload."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._made = 0
        self._running: deque[tuple[Path, subprocess.Popen[bytes]]] = deque()
        self._random = random.Random(1)

    def add(self) -> None:
        self._made += 1
        cgroup = self._parent / f"soak-{self._made}.service"
        process = subprocess.Popen(
            ["cat"], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        self._running.append((cgroup, process))
        cgroup.mkdir()
        (cgroup / "cgroup.procs").write_text(str(process.pid))

    def remove_oldest(self) -> None:
        cgroup, process = self._running.popleft()
        process.communicate()
        with contextlib.suppress(FileNotFoundError):
            cgroup.rmdir()

    def wake_some(self) -> None:
        for _, process in self._random.sample(self._running, WAKES_PER_STEP):
            assert process.stdin is not None
            process.stdin.write(b".")

    def clear(self) -> None:
        while self._running:
            self.remove_oldest()


@contextlib.contextmanager
def new_services() -> Iterator[Services]:
    parent = cgroup_mount() / f"rdt_soak_{os.getpid()}.slice"
    services = Services(parent)
    parent.mkdir()
    try:
        yield services
    finally:
        # A second Ctrl-C must not interrupt the clean-up.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        services.clear()
        parent.rmdir()


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Runs what the systemd unit runs, with a port and a socket of its own. Gives the metrics' URL."""
    log = folder / "log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            ["rdt-trace", "serve", f"--history={folder}/history", "--listen=127.0.0.1:0"],
            stderr=output,
            env={**os.environ, "RDT_TRACE_SOCKET": str(folder / "socket")},
        )
    try:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while "serving at" not in (said := log.read_text()):
            if server.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"bench: serve did not start:\n{said}")
            time.sleep(0.05)
        yield server, re.findall(r"metrics at (\S+)", said)[0]
    finally:
        server.terminate()
        if server.wait(DEADLINE_SECONDS) != 0:
            print(f"bench: serve failed:\n{log.read_text()[-2000:]}", file=sys.stderr)


def scrape(url: str) -> int:
    """Asks as Prometheus does, and returns the size of the reply."""
    request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return len(reply.read())


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def soak(services: Services, folder: Path) -> None:
    for _ in range(CGROUPS):
        services.add()
    with serving(folder) as (server, url):
        print(f"\nserve among {CGROUPS} cgroups, of which {STEPS_PER_SECOND} change each second")
        print("  minute  % of a CPU  most resident MiB  descriptors  scrape MiB  history MiB")
        due = time.monotonic()
        for minute in range(1, MINUTES + 1):
            start, used, resident, scraped = time.monotonic(), cpu_seconds(server.pid), 0, 0
            for step in range(1, 60 * STEPS_PER_SECOND + 1):
                due += 1 / STEPS_PER_SECOND
                time.sleep(max(0.0, due - time.monotonic()))
                services.remove_oldest()
                services.add()
                services.wake_some()
                resident = max(resident, resident_bytes(server.pid))
                if step % (SCRAPE_SECONDS * STEPS_PER_SECOND) == 0:
                    scraped = scrape(url)
            share = (cpu_seconds(server.pid) - used) / (time.monotonic() - start)
            descriptors = len(os.listdir(f"/proc/{server.pid}/fd"))
            history = sum(it.stat().st_size for it in folder.glob("history/*.rdt.gz"))
            print(
                f"  {minute:6}{100 * share:12.2f}{resident / MIB:19.1f}{descriptors:13}"
                f"{scraped / MIB:12.2f}{history / MIB:13.1f}",
                flush=True,
            )


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # The history is on a disk, as it is under the unit. /tmp may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, new_services() as services:
        soak(services, Path(folder))


if __name__ == "__main__":
    main()
