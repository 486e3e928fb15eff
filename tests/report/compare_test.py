"""`report` on recordings of several runs, which are made here from the records of version1.rdt."""

import json
import os
import pathlib
import subprocess
import tempfile
import unittest
from typing import Any

RECORDING = pathlib.Path(__file__).with_name("version1.rdt")
RECORDS = [json.loads(line) for line in RECORDING.read_text().splitlines()]
FIRST = {record["type"]: record for record in reversed(RECORDS)}
MIB = 2**20
TOTAL = "mbm_total_bytes"


def figure(value: int | None, low: int, high: int | None, quality: str) -> Any:
    def in_bytes(mib: int | None) -> int | None:
        return None if mib is None else mib * MIB

    bounds = {"value": in_bytes(value), "low": in_bytes(low), "high": in_bytes(high)}
    return bounds | {
        "quality": quality,
        "reason": "" if quality == "exact" else "parked",
    }


def exact(mib: int) -> Any:
    return figure(mib, mib, mib, "exact")


def estimate(mib: int, doubt: int) -> Any:
    return figure(mib, mib - doubt, mib + doubt, "estimated")


def at_least(mib: int) -> Any:
    return figure(mib, mib, None, "lower_bound")


def summary(total: Any, ms: int = 1000, **fields: Any) -> Any:
    start_ns = FIRST["header"]["time_ns"]
    times = {"start_ns": start_ns, "end_ns": start_ns + ms * 10**6}
    return FIRST["summary"] | times | {"monitor": "job", TOTAL: total} | fields


def run_of(*summaries: Any) -> list[Any]:
    return [FIRST["header"], *summaries, FIRST["end"]]


def runs(*totals: Any) -> list[Any]:
    return [record for total in totals for record in run_of(summary(total))]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = pathlib.Path(folder.name)

    def save(self, name: str, records: list[Any]) -> pathlib.Path:
        path = self.root / name
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def report(
        self, *arguments: object, status: int = 0, piped: str = ""
    ) -> subprocess.CompletedProcess[str]:
        command = [os.environ["RDT_TRACE"], "report", *map(str, arguments)]
        outcome = subprocess.run(
            command, input=piped, capture_output=True, text=True, check=False
        )
        self.assertEqual(outcome.returncode, status, outcome.stderr)
        return outcome

    def compare(self, before: list[Any], after: list[Any], *flags: str) -> str:
        files = self.save("v2", after), "--compare", self.save("v1", before)
        return self.report(*files, *flags).stdout

    def rows(self, before: list[Any], after: list[Any], *flags: str) -> dict[str, Any]:
        lines = self.compare(before, after, "-j", *flags).splitlines()
        return {row["figure"]: row for row in map(json.loads, lines)}


class Compare(Case):
    def test_twice_the_bytes_show_beside_the_time_and_the_waits(self) -> None:
        def version(mib: int, ms: int) -> list[Any]:
            jobs = [summary(exact(mib), ms + i, wait_ns=500 + i) for i in (-10, 0, 10)]
            return [record for job in jobs for record in run_of(job)]

        rows = self.rows(version(100, 1000), version(200, 1500))
        for name, percent, verdict in (
            (TOTAL, 100, "higher"),
            ("elapsed_ns", 50, "higher"),
            ("wait_ns", 0, "within-noise"),
        ):
            row = rows[name]
            self.assertEqual(
                (row["change_percent"], row["verdict"]), (percent, verdict)
            )
            self.assertIs(row["exceeds_noise"], verdict == "higher")
        table = self.compare(version(100, 1000), version(200, 1500))
        self.assertRegex(
            table, r"elapsed ms +1000 \+-1.0% +1500 \+-0.7% +\+50% .* higher"
        )
        self.assertRegex(
            table, r"total MiB +100 \+-0.0% +200 \+-0.0% +\+100% .* higher"
        )

    def test_only_json_has_a_figure_that_neither_side_measured(self) -> None:
        side = runs(figure(None, 0, None, "unavailable"))
        self.assertEqual(self.rows(side, side)[TOTAL]["verdict"], "missing")
        self.assertNotIn("total MiB", self.compare(side, side))
        self.assertRegex(self.compare(runs(exact(1)), side), "total MiB .* missing")

    def test_the_interval_is_welchs(self) -> None:
        # Each side has a standard deviation of 10, so there are 4 degrees of freedom.
        margin = 2.776 * (200 / 3) ** 0.5
        before = runs(*map(exact, (90, 100, 110)))
        for shift, verdict in ((22, "within-noise"), (23, "higher"), (-23, "lower")):
            after = runs(*(exact(it + shift) for it in (90, 100, 110)))
            row = self.rows(before, after)[TOTAL]
            self.assertEqual(
                (row["verdict"], row["after"]["stddev"]), (verdict, 10 * MIB)
            )
            self.assertAlmostEqual(row["difference"]["low"] / MIB, shift - margin, 1)
            self.assertAlmostEqual(row["difference"]["high"] / MIB, shift + margin, 1)
        # If only one side varies, only its 2 degrees of freedom count.
        row = self.rows(before, runs(*[exact(100)] * 5))[TOTAL]
        self.assertAlmostEqual(row["difference"]["high"] / MIB, 4.303 * 10 / 3**0.5, 1)

    def test_only_what_the_bounds_prove_is_a_difference(self) -> None:
        for before, after, verdict in (
            (estimate(100, 60), estimate(200, 60), "unclear"),
            (estimate(100, 60), estimate(100, 60), "unclear"),
            (at_least(100), at_least(200), "unclear"),
            (at_least(100), exact(200), "unclear"),
            (exact(200), at_least(100), "unclear"),
            (exact(100), figure(None, 0, None, "unavailable"), "missing"),
            (exact(100), at_least(200), "higher"),
            (estimate(200, 10), estimate(100, 10), "lower"),
            (estimate(1000, 1), estimate(1001, 1), "within-noise"),
        ):
            row = self.rows(runs(before, before), runs(after, after))[TOTAL]
            self.assertEqual(row["verdict"], verdict, row)
            unknown = verdict in ("unclear", "missing")
            self.assertEqual(row["exceeds_noise"] is None, unknown, row)
            self.assertEqual(row["change_percent"] is None, unknown, row)
        table = self.compare(runs(*[exact(100)] * 2), runs(*[at_least(200)] * 2))
        self.assertRegex(table, r">=200 \S+ +~\+100% +at least \+100 MiB +higher")

    def test_one_run_has_a_change_but_no_verdict_on_the_noise(self) -> None:
        row = self.rows(runs(exact(100)), runs(exact(200), exact(200)))[TOTAL]
        found = row["change_percent"], row["verdict"], row["exceeds_noise"]
        self.assertEqual(found, (100, "one-run", None))

    def test_a_run_that_is_cut_off_is_not_a_faster_one(self) -> None:
        cut = RECORDS[: len(RECORDS) // 2]
        rows = self.rows(RECORDS * 2, cut * 2, "--monitor", "pods/web")
        for name in ("elapsed_ns", "busy_ns", TOTAL):
            self.assertEqual(rows[name]["verdict"], "unclear", rows[name])

    def test_a_monitor_that_comes_back_within_a_run_is_added_up(self) -> None:
        twice = run_of(summary(exact(100)), summary(exact(50), 500))
        rows = self.rows(runs(exact(100)), twice)
        changes = [rows[it]["change_percent"] for it in (TOTAL, "elapsed_ns")]
        self.assertEqual(changes, [50, 50])

    def test_local_traffic_does_not_stand_in_for_the_total(self) -> None:
        both = summary(exact(100), mbm_local_bytes=exact(80))
        local_only = {key: it for key, it in both.items() if key != TOTAL}
        rows = self.rows(run_of(both), run_of(local_only))
        self.assertEqual(rows[TOTAL]["verdict"], "missing")
        self.assertEqual(rows["mbm_local_bytes"]["change_percent"], 0)

    def test_a_range_cuts_both_recordings(self) -> None:
        whole = self.rows(RECORDS, RECORDS, "--monitor", "pods/web")[TOTAL]
        part = self.rows(RECORDS, RECORDS, "--monitor", "pods/web", "--from", "1s")[
            TOTAL
        ]
        self.assertEqual(part["before"], part["after"])
        self.assertLess(part["after"]["mean"], whole["after"]["mean"])

    def test_the_page_has_every_run_even_from_a_pipe(self) -> None:
        page = self.root / "page.html"
        piped = RECORDING.read_text() * 2
        outcome = self.report("-", "--compare", RECORDING, "--html", page, piped=piped)
        self.assertEqual(outcome.stdout, "")
        self.assertRegex(page.read_text(), r"(?s)2 runs compared with 1 run.*<svg")


class SeveralRuns(Case):
    def test_each_run_is_printed_as_it_would_be_alone(self) -> None:
        file = self.save("two", RECORDS * 2)
        for flags, between in (
            (["--summary"], "\n"),
            (["--trace"], "\n"),
            (["-j"], ""),
        ):
            alone = self.report(RECORDING, *flags).stdout
            self.assertEqual(self.report(file, *flags).stdout, alone + between + alone)

    def test_one_run_can_be_chosen(self) -> None:
        file = self.save("three", runs(exact(1)) + RECORDS + runs(exact(3)))
        self.assertEqual(
            self.report(file, "--run", 2).stdout, self.report(RECORDING).stdout
        )
        self.assertIn("number 3", self.report(file, "--run", 4, status=2).stderr)
        self.assertIn("--run", self.report(file, "--html", self.root / "page").stderr)


if __name__ == "__main__":
    unittest.main()
