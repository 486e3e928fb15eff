"""Thirty scenes for the lab's `server` profile, made of Debian's own programs.

A scene says only who runs where, and who is meant to do harm. How much harm there is, and through
what, is measured by the emulator. The scenes were written without reading src/analysis. Their kinds
are interleaved, so that the first few are already a fair sample. Each busy CPU costs the host time,
so no scene has more than two busy neighbours.
"""

from dataclasses import dataclass, replace

# CPUs 0 to 3 are one package and L3, and 4 to 7 the other. CPUs 2N and 2N + 1 share a core.
OWN, SIBLING, NEAR, NEAR_TOO, CLIENT_CPU, FAR = 0, 1, 2, 3, 4, 6
TOOL_CPUS = {5, 7}
PACED_CPUS = (OWN, SIBLING, NEAR, NEAR_TOO, FAR)
# At a higher clock, one of the host's cores could not keep up with a scene. At a lower one, the
# kernel's timer interrupts would take much of each CPU.
MHZ = 20
# Each L3 has two of these.
MIB = 1 << 20


@dataclass(frozen=True)
class Victim:
    name: str
    server: str  # Each of these is a shell script.
    prepare: str = ""  # This is repeated until it succeeds.
    client: str = ""


@dataclass(frozen=True)
class Neighbour:
    name: str
    script: str
    cpu: int
    guilty: bool = False
    late: bool = False  # It stands still for the first part of the watch.
    light: bool = False  # It mostly sleeps.


@dataclass(frozen=True)
class Scene:
    title: str
    victim: Victim
    neighbours: tuple[Neighbour, ...]
    harms_itself: bool = False
    quota_percent: int | None = None
    partitioned: bool = False  # The victim's CPU has six of the eight ways to itself.

    def culprits(self) -> list[str]:
        return [f"{it.name}.service" for it in self.neighbours if it.guilty]


def redis(prepare: str, client: str) -> Victim:
    return Victim("redis", "redis-server --port 0 --unixsocket socket --save ''", prepare, client)


def nginx(page_bytes: int, gzip: str, workers: int = 1, connections: int = 4) -> Victim:
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    settings = f"""daemon off; user root; pid nginx.pid; error_log stderr;
        worker_processes {workers}; events {{}}
        http {{ {" ".join(f"{it}_temp_path {it};" for it in folders)} access_log off; gzip {gzip};
                server {{ listen 127.0.0.1:8080 reuseport; root .; }} }}"""
    return Victim(
        "nginx",
        f"seq 100000 | head -c {page_bytes} >index.html; echo '{settings}' >nginx.conf; "
        'exec nginx -p "$PWD" -c nginx.conf',
        "test -e nginx.pid",
        f"wrk -t1 -c{connections} -d1h -H 'Accept-Encoding: gzip' http://127.0.0.1:8080/index.html",
    )


def sysbench_memory(size: str, operation: str, order: str = "seq") -> str:
    return (
        f"sysbench memory --time=0 --memory-total-size=1000T --memory-block-size={size} "
        f"--memory-oper={operation} --memory-access-mode={order} run"
    )


def search(size: int, passes: int = 1, rest_seconds: float = 0) -> str:
    """Reads a string of this size so many times, rests, and begins again."""
    return f"""perl -e '$m = "a"; $m x= {size}; while (1) {{ index($m, "b") for 1 .. {passes};
        select(undef, undef, undef, {rest_seconds}) }}'"""


CLI = "redis-cli -s socket"
LOAD = "redis-benchmark -q -s socket"
STRESS = "stress-ng --timeout 0"
HASH = "md5sum /dev/zero"


def values(count: int, size: int) -> Victim:
    return redis(
        f"{CLI} ping && {LOAD} -c 2 -r {count} -d {size} -n {4 * count} -t set",
        f"{LOAD} -c 2 -r {count} -n 2000000000 -t get",
    )


def bitmap(size: int, client: str) -> Victim:
    return redis(f"{CLI} setrange map {size} x", client)


# These need the cache.
SESSIONS = values(90, 13_000)
VISITORS = bitmap(900_000, f"{CLI} -r -1 -i 0.05 bitcount map")
FLAGS = bitmap(550_000, f"{CLI} -r -1 -i 0.08 bitcount map")
REPORTS = bitmap(1_000_000, f"while {CLI} -r 4 bitcount map; do sleep 0.6; done")  # In bursts.
SEATS = bitmap(160_000, f"{CLI} -r -1 -i 0.25 bitpos map 1")  # It is mostly idle.
TALLY = Victim("tally", sysbench_memory("1M", "write", "rnd"))
# These need memory bandwidth.
GREP = Victim("grep", search(5 * MIB))
COLUMNS = Victim("columns", sysbench_memory("4M", "read"))
# These need little but a CPU.
MEMBERS = redis(f"{CLI} ping", f"{LOAD} -c 2 -r 40 -n 2000000000 -t sadd")
ASSETS = nginx(2500, "off", connections=2)
ARTICLES = nginx(12_000, "on", connections=2)
OVERSTAFFED = nginx(12_000, "on", workers=3, connections=18)
DIGEST = Victim("digest", HASH)

SNAPSHOT = Neighbour("snapshot", search(4 * MIB), NEAR)
SCRUB = Neighbour("scrub", search(5 * MIB, passes=5, rest_seconds=0.7), NEAR)
DUMP = Neighbour("dump", sysbench_memory("4M", "write"), NEAR)
COMPACT = Neighbour("compact", f"{STRESS} --vm 1 --vm-bytes 5M --vm-keep --vm-method read64", NEAR)
VERIFY = Neighbour("verify", HASH, NEAR_TOO)
SIEVE = Neighbour("sieve", "sysbench cpu --time=0 --cpu-max-prime=3000 run", NEAR_TOO)
RENDER = Neighbour(
    "render", f"{STRESS} --cpu 1 --cpu-method gcd --cpu-load 65 --cpu-load-slice 300", NEAR_TOO
)
BUILD = Neighbour("build", "while :; do head -c 400000 /dev/zero | md5sum; sleep 0.2; done", OWN)
METRICS = Neighbour("metrics", search(48_000, rest_seconds=0.2), NEAR_TOO, light=True)
MIRROR = Neighbour("mirror", search(4 * MIB), FAR)


def hog(neighbour: Neighbour, cpu: int = NEAR) -> Neighbour:
    return replace(neighbour, guilty=True, cpu=cpu)


def late(neighbour: Neighbour) -> Neighbour:
    return replace(neighbour, late=True)


def twins(neighbour: Neighbour) -> tuple[Neighbour, Neighbour]:
    return hog(neighbour), hog(replace(neighbour, name=f"{neighbour.name}2"), NEAR_TOO)


# Only the scenes with odd numbers have the cpu controller, which a quota needs.
SCENES = (
    Scene("an SMT sibling starts", ARTICLES, (late(hog(VERIFY, SIBLING)), METRICS)),
    Scene("a steady streamer", VISITORS, (hog(SNAPSHOT), METRICS)),
    Scene("a CPU hog starts", SESSIONS, (late(hog(VERIFY, OWN)), METRICS)),
    Scene("a bursty victim, and a streamer starts on the other L3", REPORTS, (late(MIRROR),)),
    Scene("a writer starts beside a victim that streams", GREP, (late(hog(DUMP)), METRICS)),
    Scene("a mostly idle victim, and a bursty streamer", SEATS, (hog(SCRUB), METRICS)),
    Scene(
        "a quota, and a decoy starts", MEMBERS, (late(MIRROR),), harms_itself=True, quota_percent=55
    ),
    Scene("a CPU hog, and a streamer starts", FLAGS, (hog(VERIFY, OWN), late(hog(SNAPSHOT)))),
    Scene("a streamer and a harmless spinner start", TALLY, (late(hog(SNAPSHOT)), late(VERIFY))),
    Scene("a steady streamer beside a victim that needs no cache", DIGEST, (SNAPSHOT, METRICS)),
    Scene("two equal, steady streamers", FLAGS, twins(SNAPSHOT)),
    Scene("a bursty victim, and short-lived CPU hogs", REPORTS, (hog(BUILD, OWN), METRICS)),
    Scene("a bursty SMT sibling", MEMBERS, (hog(RENDER, SIBLING), METRICS)),
    Scene("a streamer starts", SESSIONS, (late(hog(SNAPSHOT, NEAR_TOO)),)),
    Scene("a mostly idle victim, and a spinner starts", SEATS, (late(VERIFY), METRICS)),
    Scene("a steady streamer beside a victim that streams", COLUMNS, (hog(SNAPSHOT), METRICS)),
    Scene("a bursty victim, and steady streamers on both L3s", REPORTS, (hog(SNAPSHOT), MIRROR)),
    Scene("the victim's workers share one CPU", OVERSTAFFED, (METRICS,), harms_itself=True),
    Scene("a CPU hog and an SMT sibling", DIGEST, (hog(BUILD, OWN), hog(VERIFY, SIBLING))),
    Scene("a mostly idle victim, and a writer starts", SEATS, (late(hog(DUMP)), METRICS)),
    Scene("a steady streamer outside the partition", FLAGS, (SNAPSHOT,), partitioned=True),
    Scene("a steady SMT sibling", TALLY, (hog(SIEVE, SIBLING), METRICS)),
    Scene("a bursty streamer beside a victim that streams", GREP, (hog(SCRUB), METRICS)),
    Scene("a steady and a bursty CPU hog", ASSETS, (hog(VERIFY, OWN), hog(RENDER, OWN))),
    Scene("a bursty victim, and a writer starts", REPORTS, (late(hog(DUMP)), METRICS)),
    Scene("a busy victim, and only a light neighbour", ASSETS, (METRICS,)),
    Scene("a mostly idle victim, and a steady streamer", SEATS, (hog(COMPACT), METRICS)),
    Scene("two unlike streamers start", VISITORS, (late(hog(SNAPSHOT, NEAR_TOO)), late(hog(DUMP)))),
    Scene("a CPU hog, and a harmless streamer starts", DIGEST, (hog(SIEVE, OWN), late(SNAPSHOT))),
    Scene("a bursty victim, and an SMT sibling starts", REPORTS, (late(hog(VERIFY, SIBLING)),)),
)

# These follow the thirty, and are for trying a change without learning anything about those.
EXPORT = Neighbour("export", sysbench_memory("8M", "write"), NEAR)
LOGSHIP = Neighbour("logship", search(32_000, rest_seconds=0.05), NEAR_TOO, light=True)
SOLVER = Neighbour("solver", f"{STRESS} --cpu 1 --cpu-method gcd", NEAR_TOO)
BACKUP = Neighbour("backup", search(6 * MIB), NEAR)
BITMAP = bitmap(750_000, f"{CLI} -r -1 -i 0.02 bitcount map")
MOSTLY_IDLE = bitmap(100_000, f"{CLI} -r -1 -i 0.2 bitpos map 1")
PRACTICE = (
    Scene("practice: two equal, steady streamers", BITMAP, twins(BACKUP)),
    Scene("practice: a steady CPU hog", nginx(8000, "on"), (hog(SOLVER, OWN), LOGSHIP)),
    Scene("practice: a mostly idle victim, and a streamer", MOSTLY_IDLE, (hog(EXPORT), LOGSHIP)),
)


def scene_numbered(number: int) -> Scene:
    scenes = SCENES + PRACTICE
    if not 1 <= number <= len(scenes):
        raise SystemExit(f"bench: there is no scene {number}; SEEDS can name 1 to {len(scenes)}")
    return scenes[number - 1]
