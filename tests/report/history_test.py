"""`why` and `report` on histories whose clock is set, and whose server restarts."""

import calendar
import gzip
import json
import os
import pathlib
import re
import shlex
import subprocess
import tempfile
import time
import unittest
from typing import Any

SECOND = 10**9
TESTS = pathlib.Path(__file__).parents[1]


def at(clock: str, day: str = "2026-03-01") -> int:
    return calendar.timegm(time.strptime(f"{day} {clock}", "%Y-%m-%d %H:%M"))


def sample(name: str, span: dict[str, int], behind: str = "") -> dict[str, Any]:
    """The monitor runs for half of the time, and may wait for the rest."""
    half = (span["end_ns"] - span["start_ns"]) // 2
    times = {"enabled_ns": half, "busy_ns": half}
    times |= {"running_ns": 0, "borrowed_ns": 0, "conflict_ns": 0}
    return {
        "type": "sample",
        "monitor": name,
        "kind": "cgroup",
        **span,
        **times,
        "classes": [],
        "domains": [{"l3": 0, "package": 0, **times}],
        "core": {},
        "cpu_times": [{"cpu": 3, "busy_ns": half}],
        "wait_ns": half if behind else 0,
        "waits": [{"cause": "neighbour", "by": behind, "ns": half}] if behind else [],
    }


class History(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.files = 0
        self.uptime = 1000

    def serve(
        self,
        start: int,
        minutes: int,
        hog: str = "",
        victim: str = "shop/web",
        announced: bool = False,
        **header: Any,
    ) -> None:
        """Adds files of sums over 10 s. The victim waits behind `hog`, if there is one."""
        names = [victim, hog] if hog else [victim]
        events = [
            "llc_occupancy",
            "mbm_total_bytes",
            "mbm_local_bytes",
            "mbm_remote_bytes",
        ]
        cost = dict.fromkeys(["cpu_ns", "reads", "lost_records", "missed_ticks"], 0)
        for wall in range(start, start + 60 * minutes, 60):
            records: list[Any] = [
                {
                    "type": "header",
                    "version": 1,
                    "engine": "test",
                    "time_ns": self.uptime * SECOND,
                    "realtime_ns": wall * SECOND,
                    "interval_ns": 10 * SECOND,
                    "counters": False,
                    "events": {**dict.fromkeys(events, False), "core": []},
                    "rmids": 0,
                    "domains": [
                        {"l3": 0, "package": 0, "cpus": [3], "size_bytes": 1 << 25}
                    ],
                    "monitors": [
                        {
                            "name": name,
                            "kind": "cgroup",
                            "target": name,
                            "pinned": False,
                        }
                        for name in names
                    ],
                    **header,
                }
            ]
            if announced:
                added = records[0]["monitors"].pop(0)
                records.append(
                    {
                        "type": "event",
                        "kind": "monitor-added",
                        "monitor": victim,
                        "time_ns": self.uptime * SECOND,
                        "detail": "",
                        "holder": "",
                        "added": added,
                    }
                )
            for _ in range(6):
                span = {
                    "start_ns": self.uptime * SECOND,
                    "end_ns": (self.uptime + 10) * SECOND,
                }
                records += [
                    sample(name, span, hog if name == victim else "") for name in names
                ]
                records += [
                    {
                        "type": "tick",
                        **span,
                        "rmids_used": 0,
                        "rmids_owned": 0,
                        "cost": cost,
                    }
                ]
                self.uptime += 10
            self.files += 1
            stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(wall))
            text = "".join(json.dumps(record) + "\n" for record in records)
            path = self.folder / f"{self.files:08}-{stamp}-10s.rdt.gz"
            path.write_bytes(gzip.compress(text.encode()))

    def run_tool(
        self, verb: str, *flags: str, zone: str = "UTC0", status: int = 0
    ) -> subprocess.CompletedProcess[str]:
        place = ["--history"] if verb == "why" else []
        done = subprocess.run(
            [os.environ["RDT_TRACE"], verb, *place, str(self.folder), *flags],
            capture_output=True,
            text=True,
            env={**os.environ, "TZ": zone},
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def suspects(self, *flags: str, zone: str = "UTC0") -> list[str]:
        lines = self.run_tool("why", "-j", *flags, zone=zone).stdout.splitlines()
        (verdict,) = (it for it in map(json.loads, lines) if it["type"] == "verdict")
        return [suspect["monitor"] for suspect in verdict["suspects"]]

    def test_the_alerts_commands_work_when_pasted_in_any_zone(self) -> None:
        """promtool checks that Prometheus writes these very commands."""
        expected = (TESTS / "prometheus/rules_test.yml").read_text()
        commands = re.findall(
            r"^ *(?:command: )?(rdt-trace why .*)$", expected, re.MULTILINE
        )
        self.assertEqual(len(commands), 2)
        for command in commands:
            words = shlex.split(command)
            self.setUp()
            self.serve(at("00:01", "1970-01-01"), 4, "earlier", words[-1])
            self.serve(at("00:05", "1970-01-01"), 15, "etl/hog", words[-1])
            self.serve(at("00:20", "1970-01-01"), 5, "later", words[-1])
            self.assertEqual(self.suspects(*words[2:], zone="IST-5:30"), ["etl/hog"])

    def test_times_are_taken_as_grafana_and_date_write_them(self) -> None:
        self.serve(at("02:50"), 10, "earlier")
        self.serve(at("03:00"), 5, "hog")
        self.serve(at("03:05"), 10, "later")
        for start, end in [
            ("2026-03-01T03:00:00.000Z", "2026-03-01T03:05:00.000Z"),
            ("2026-03-01T05:00:00+02:00", "2026-02-28 22:05 -0500"),
            ("08:30", "08:35"),
            (f"{at('03:00')}000", f"{at('03:05')}000"),
            (f"@{at('03:00')}", f"{at('03:05')}"),
        ]:
            found = self.suspects("web", "--from", start, "--to", end, zone="IST-5:30")
            self.assertEqual(found, ["hog"], start)

    def test_a_time_that_is_over_is_spoken_of_as_past(self) -> None:
        self.serve(at("03:00"), 10, "hog")
        said = self.run_tool("why", "web", "--from", "03:00", "--to", "03:05").stdout
        self.assertTrue(said.startswith("shop/web was waiting"), said)
        said = self.run_tool("why", "web", "--from", "03:05").stdout
        self.assertTrue(said.startswith("shop/web is waiting"), said)

    def test_a_range_shorter_than_an_interval_has_a_verdict(self) -> None:
        self.serve(at("03:00"), 3, "hog")
        times = "--from", "03:01:01", "--to", "03:01:03"
        self.assertEqual(self.suspects("web", *times), ["hog"])

    def test_a_range_that_touches_one_end_has_the_interval_there(self) -> None:
        self.serve(at("03:00"), 2)
        for start, end in [("02:59:00", "03:00:01"), ("03:01:59", "03:04:00")]:
            times = "--from", f"2026-03-01 {start}", "--to", f"2026-03-01 {end}"
            said = self.run_tool("report", "-j", *times).stdout
            self.assertEqual(said.count('"type":"tick"'), 1, start)

    def test_a_range_that_touches_two_runs_has_an_interval_of_each(self) -> None:
        self.serve(at("03:00"), 2)
        self.serve(at("03:05"), 2, domains=[])
        times = "--from", "03:01:52", "--to", "03:05:08"
        said = self.run_tool("report", "-j", *times).stdout
        self.assertEqual(said.count('"type":"tick"'), 2)

    def test_a_short_name_finds_a_pod_that_started_within_the_range(self) -> None:
        self.serve(at("03:00"), 2, victim="shop/db")
        self.serve(at("03:02"), 5, "hog")
        self.assertEqual(self.suspects("web", "--from", "03:00"), ["hog"])

    def test_a_monitor_that_no_header_has_is_found_as_people_type_it(self) -> None:
        self.serve(at("03:00"), 1, "hog", "ci/job-3", announced=True)
        for name in ("job-3", "JOB-3", "/sys/fs/cgroup/unified/ci/job-3"):
            self.assertEqual(self.suspects(name), ["hog"], name)
        said = self.run_tool("why", "jbo-3", status=2).stderr
        self.assertIn("the nearest is ci/job-3", said)

    def test_times_count_back_from_now_in_words_and_as_in_grafana(self) -> None:
        now = int(time.time())
        self.serve(now - 600, 6, "earlier")
        self.serve(now - 240, 4, "hog")
        for start in ("2 minutes ago", "now-2m", "NOW - 2 min"):
            self.assertEqual(self.suspects("web", "--from", start), ["hog"], start)

    def test_mistaken_times_are_refused_but_a_night_is_not(self) -> None:
        self.serve(at("23:50"), 25, "hog")
        for start, end in [("23:50", "00:10"), ("10:00", "00:10"), ("23:55", "01:00")]:
            found = self.suspects("web", "--from", start, "--to", end)
            self.assertEqual(found, ["hog"], start)
        for flags, cause in [
            ("--from 00:10 --to 00:05", "swap them"),
            ("--from 00:10 --to 22:00", ""),
            ("--from 23:58 --to 21:00", "swap them"),
            ("--from 2215", "2215 has no unit"),
            ("--from 2026-02-30T03:00", "no such day"),
            ("--from now-1M", "months"),
        ]:
            done = self.run_tool("why", "web", *flags.split(), status=2 if cause else 0)
            self.assertIn(cause, done.stderr)

    def test_a_report_says_when_the_server_was_not_running(self) -> None:
        self.serve(at("03:00"), 2)
        self.serve(at("03:05"), 2)
        said = self.run_tool("report").stderr
        self.assertIn("TIME is in seconds since 2026-03-01 03:00:00.000 UTC", said)
        self.assertIn(
            "03:02:00 UTC to 2026-03-01 03:05:00 UTC: the server was not running", said
        )
        whole = self.run_tool("report", "--summary", "--from", "03:05")
        self.assertEqual(whole.stderr, "")

    def test_an_answer_says_which_of_its_range_the_history_lacks(self) -> None:
        self.serve(at("03:00"), 2)
        self.serve(at("03:05"), 2)
        for start, end, status, expected in [
            ("02:50:00", "03:01:00", 0, "before 2026-03-01 03:00:00"),
            ("03:06:00", "03:20:00", 0, "after 2026-03-01 03:07:00"),
            ("03:01:01", "03:01:03", 0, "only within an interval of 10.0 s"),
            ("03:02:10", "03:04:50", 2, "lacks 160 s"),
        ]:
            times = "--from", f"2026-03-01 {start}", "--to", f"2026-03-01 {end}"
            said = self.run_tool("why", "web", *times, status=status).stderr
            self.assertIn(expected, said)
            self.assertEqual(said.count("the history has"), int(status == 0), said)

    def test_the_sums_stand_for_a_file_that_cannot_be_read(self) -> None:
        self.serve(at("03:00"), 1, "hog")
        (path,) = self.folder.iterdir()
        path.with_name(path.name.replace("10s", "full")).touch()
        self.assertEqual(self.suspects("web"), ["hog"])

    def test_one_file_is_a_whole_recording_compressed_or_not(self) -> None:
        self.serve(at("03:00"), 1)
        (path,) = self.folder.iterdir()
        header, *rest = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        lines = [header, b'{"type":"abridged"}\n', *rest]
        packed = gzip.compress(b"".join(lines))
        for data, whole in [
            (b"".join(lines), True),
            (packed, True),
            (gzip.compress(b"".join(lines[:-1])), False),
            (packed + packed[:12], False),
            (packed + packed[:-8] + bytes(8), False),
        ]:
            path.write_bytes(data)
            command = [os.environ["RDT_TRACE"], "report", "-j", str(path)]
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            self.assertEqual(done.stdout.count('"type":"sample"'), 6)
            self.assertEqual("cut off" not in done.stderr, whole, done.stderr)

    def test_why_judges_the_run_that_has_most_of_the_time(self) -> None:
        self.serve(at("02:55"), 25, "first")
        self.serve(at("03:10"), 5, "second")
        self.assertEqual(self.suspects("web", "--from", "4m"), ["second"])
        self.assertEqual(
            self.suspects("web", "--from", "03:00", "--to", "03:15"), ["first"]
        )
        late = ["--from", "2026-03-01 03:16", "--to", "2026-03-01 03:20"]
        self.assertEqual(self.suspects("web", *late), ["first"])
        said = self.run_tool("why", "web", "--from", "03:00").stderr
        self.assertIn(
            "`rdt-trace report --victim NAME --run N` with the same times", said
        )
        other = self.run_tool(
            "report", "--victim", "web", "--run", "2", "--from", "03:00", "-j"
        )
        self.assertIn('"suspects":[{"monitor":"second"', other.stdout)
        whole = self.run_tool("report", "-j").stdout
        self.assertEqual(whole.count('"type":"tick"'), 30 * 6)

    def test_a_baseline_on_another_machine_is_left_out(self) -> None:
        self.serve(at("02:50"), 8, domains=[])
        self.serve(at("03:00"), 10, "hog")
        self.assertEqual(self.suspects("web", "--from", "03:00"), ["hog"])
        gap = ["--from", "02:59", "--to", "03:00"]
        self.assertIn("did not run", self.run_tool("why", "web", *gap, status=2).stderr)

    def test_why_names_no_flag_that_it_lacks(self) -> None:
        self.serve(at("03:00"), 2, counters=True)
        said = self.run_tool("why", "web", status=2).stderr
        self.assertIn("add mbm_total_bytes to the server's -e", said)
        self.assertNotIn("--victim", said)

    def test_the_page_shows_the_browsers_clock_across_a_reboot_and_a_step(self) -> None:
        self.serve(at("03:00"), 5)
        self.uptime = 20
        self.serve(at("03:08"), 4)
        self.serve(at("03:20"), 3)
        self.serve(at("03:23"), 4, "hog")
        self.serve(at("03:27"), 3)
        path = self.folder / "page.html"
        self.run_tool("why", "web", "--from", "30m", "--html", str(path), zone="EST5")
        self.assertIn(">22:23:00</span> to <", path.read_text())
        flags = [
            "--headless",
            "--no-sandbox",
            "--dump-dom",
            f"--user-data-dir={self.folder}/user",
        ]
        page = subprocess.run(
            [
                "chromium",
                *flags,
                "--host-resolver-rules=MAP * ~NOTFOUND",
                path.as_uri(),
            ],
            capture_output=True,
            check=True,
            text=True,
            env={**os.environ, "TZ": "Asia/Kolkata"},
            timeout=300,
        ).stdout
        text = re.sub("<[^>]*>", "", page)
        self.assertIn(
            "2026-03-01 08:30:00 GMT+5:30 to 2026-03-01 09:00:00 GMT+5:30", text
        )
        self.assertIn("08:53:00 to 08:57:00", text)
        self.assertIn("CPU 3", text)
        # The waits are drawn between the labels of the axis that have their times.
        labels = {
            it: float(x)
            for x, it in re.findall(r'<text x="([\d.]+)"[^>]*>(0\d:\d\d)<', page)
        }
        minute = (labels["08:55"] - labels["08:50"]) / 5
        (layer,) = re.findall(r'data-label="behind hog"[^>]* d="([^"]*)"', page)
        edges = [float(x) for x in re.findall(r"[MH]([\d.]+)", layer)]
        self.assertAlmostEqual(min(edges), labels["08:55"] - 2 * minute, delta=0.5)
        self.assertAlmostEqual(max(edges), labels["08:55"] + 2 * minute, delta=0.5)


if __name__ == "__main__":
    unittest.main()
