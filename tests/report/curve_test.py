"""`report` works the answer of `size` out again from a recording's curves."""

import html.parser
import unittest
from typing import Any

from curves import (
    FIRST,
    MIB,
    curve,
    random_programs,
    recording,
    report,
    report_json,
    score,
)


def in_mib(*values: float) -> list[float]:
    return [it * MIB for it in values]


WEB = curve("web.service", in_mib(900, 500, 90, 0, 0), [1.0, 1.5, 1.92, 2.0, 2.0])
HOG = curve("hog.service", in_mib(5000, 5000, 5000, 5000))
BOTH = recording(8, WEB, HOG)


def only(kind: str, records: list[Any]) -> Any:
    return next(it for it in records if it["type"] == kind)


def sentences(records: list[Any], *flags: str) -> str:
    return " ".join(report(records, *flags).stdout.split())


class Page(html.parser.HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)


class Curves(unittest.TestCase):
    def test_a_curve_of_the_first_release_gets_a_new_answer(self) -> None:
        answer = only("curve", report_json(recording(8, WEB)))
        self.assertEqual(
            (answer["recommended_ways"], answer["schemata"]), (4, "L3:0=f")
        )
        self.assertEqual((answer["answer"], answer["judged_by"]), ("enough", "ipc"))
        self.assertIn("for-web.service", "\n".join(answer["commands"]))

    def test_the_slowdown_is_taken_as_people_type_it(self) -> None:
        for typed in ("5%", "5", " 5.0 % "):
            answer = only("curve", report_json(BOTH, "--max-slowdown", typed))
            self.assertEqual(
                (answer["recommended_ways"], answer["max_slowdown"]), (3, 0.05)
            )
        for typed in ("", "much", "-1%", "nan", "5 ms"):
            self.assertEqual(
                report(BOTH, f"--max-slowdown={typed}").returncode, 2, typed
            )

    def test_a_second_report_keeps_the_limits_and_changes_nothing(self) -> None:
        once = report_json(BOTH, "--max-slowdown", "5%", "--max-ways", "6")
        self.assertEqual(
            [it["type"] for it in once], ["header", "curve", "curve", "plan", "end"]
        )
        self.assertEqual(report_json(once), once)

    def test_the_answer_is_in_plain_words(self) -> None:
        text = sentences(BOTH)
        for expected in (
            "web.service needs 4 of the 8 ways of L3 0 (8.00 MiB) to stay within 2% of its best",
            "Its speed was judged by its IPC",
            "More cache does not help hog.service on L3 0",
            "web.service gets 4 ways (8.00 MiB) to itself",
            "hog.service, which streams through memory, is confined to 1 way",
            "keeps 4 of its 8 ways",
            "This plan has not been tried",
            "the plan assumes that there is only the default one",
        ):
            self.assertIn(expected, text)

    def test_a_gain_that_is_within_the_allowed_slowdown_is_not_denied(self) -> None:
        text = sentences(recording(8, WEB), "--max-slowdown", "150%")
        self.assertNotIn("does not help", text)
        self.assertIn("gains from more cache, but by less than the 150%", text)
        self.assertIn("it is 100% slower than with 5", text)

    def test_the_counters_are_left_out_unless_they_are_asked_for(self) -> None:
        removed = {"type": "event", "kind": "group-removed", "monitor": "web.service"}
        gone = removed | {"time_ns": 1, "detail": "its group is gone", "holder": ""}
        records = [BOTH[0], gone, *BOTH[1:]]
        self.assertTrue(sentences(records).startswith("web.service on L3 0:"))
        self.assertNotIn("group-removed", sentences(records))
        self.assertIn("group-removed", sentences(records, "--summary"))

    def test_it_says_when_a_service_wants_more(self) -> None:
        self.assertIn(
            "wants 4 ways, but gets only 2", sentences(BOTH, "--max-ways", "2")
        )
        falling = recording(8, curve("db", in_mib(900, 700, 500, 300)))
        self.assertIn("db wants more than 4 of the 8 ways", sentences(falling))
        self.assertIn("--max-ways 7", sentences(falling))

    def test_it_says_what_a_flat_curve_leaves_open(self) -> None:
        for caveat in (
            "can hide a gain",
            "larger than these sizes would give the same curve",
        ):
            self.assertIn(caveat, sentences(recording(8, HOG)))
            self.assertNotIn(caveat, sentences(recording(8, curve("idle", [0, 0]))))

    def test_a_file_that_falls_short_comes_with_a_warning(self) -> None:
        done = report(BOTH, "--emit", "sh", "--max-ways", "2")
        self.assertEqual(done.returncode, 0)
        self.assertIn("web.service wants 4 ways, but gets only 2", done.stderr)
        self.assertEqual(report(BOTH, "--emit", "sh").stderr, "")
        saved = report(BOTH, "--emit", "sh", "-o", "/dev/stdout")
        self.assertIn("wrote the plan to /dev/stdout", saved.stderr)

    def test_an_unsteady_run_gives_no_answer_and_no_file(self) -> None:
        unsteady = recording(8, WEB | {"steady": False, "recommended_ways": 3})
        self.assertIsNone(only("curve", report_json(unsteady))["recommended_ways"])
        self.assertIn("cannot tell", sentences(unsteady))
        done = report(unsteady, "--emit", "sh")
        self.assertEqual((done.returncode != 0, done.stdout), (True, ""))

    def test_a_trial_is_reported_and_a_failed_one_gives_no_file(self) -> None:
        def tried(value: float, error: float = 0.05) -> list[Any]:
            change = {"monitor": "web.service", "judged_by": "ipc", "value": value}
            change |= {"low": value - error, "high": value + error}
            change |= {
                "bytes_per_cpu_second_before": 1,
                "bytes_per_cpu_second_after": 1,
            }
            records = report_json(BOTH)
            trial = {"duration_ns": 4 * 10**9, "services": [change], "neighbours": []}
            only("plan", records)["trial"] = trial
            return records

        self.assertIn(
            "web.service ran 30% faster (by its IPC; 95% interval +25% to +35%)",
            sentences(tried(0.3)),
        )
        estimated = tried(0.3)
        only("plan", estimated)["trial"]["services"][0]["judged_by"] = "traffic"
        self.assertIn(
            "ran about 30% faster (estimated from its traffic", sentences(estimated)
        )
        self.assertNotIn("95% interval", sentences(estimated))
        self.assertIn("The trial showed no gain", sentences(tried(0.01)))
        self.assertIn(
            "showed no change of speed (by its IPC).", sentences(tried(1e-4, 8e-5))
        )
        self.assertIn("Do not apply this plan", sentences(tried(-0.2)))
        self.assertNotEqual(report(tried(-0.2), "--emit", "sh").returncode, 0)
        self.assertIn(
            "has not been tried", sentences(tried(0.3), "--max-slowdown", "5%")
        )

    def test_emit_writes_only_the_file(self) -> None:
        done = report(BOTH, "--emit", " SH")
        self.assertTrue(done.stdout.startswith("#!/bin/"), done)
        self.assertEqual(
            report(BOTH, "--emit", "auto").stdout,
            report(BOTH, "--emit", "systemd").stdout,
        )
        for flags in (["--emit", "yaml"], ["--emit", "sh", "-j"]):
            self.assertEqual(report(BOTH, *flags).returncode, 2, flags)
        self.assertIn(
            "has no curve",
            report([FIRST["header"], FIRST["end"]], "--emit", "sh").stderr,
        )

    def test_the_page_draws_the_curves_and_names_stay_text(self) -> None:
        records = recording(8, WEB | {"monitor": "<b>web</b>"}, HOG)
        tags = Page(report(records, "--html", "-").stdout).tags
        self.assertEqual((tags.count("svg"), tags.count("b")), (2, 0))
        self.assertEqual(tags.count("circle"), 2 * (5 + 4) + 1)

    def test_impossible_points_and_machines_do_not_crash_it(self) -> None:
        point = WEB["points"][0]
        cases = [
            recording(8, WEB | {"points": []}),
            recording(0, WEB),
            recording(10**9, WEB),
        ]
        for field, values in {
            "ways": (0, -1, 2, 2**31 - 1),
            "bytes": (0, 2**64 - 1),
            "ipc": (0, -1, 1e-308, 1e308),
            "bytes_per_cpu_second": (-1, 1e308),
        }.items():
            for value in values:
                points = [point | {field: value}, *WEB["points"][1:]]
                cases.append(recording(8, WEB | {"points": points}))
        damage: dict[str, Any]
        for damage in (
            {"ways": 0},
            {"ways": 99},
            {"classes": []},
            {"domains": []},
            {"min_ways": -5},
        ):
            cases.append(report_json(BOTH))
            only("plan", cases[-1])["machine"] |= damage
        for records in cases:
            done = report(records, "--html", "/dev/null", "-o", "-")
            self.assertEqual((done.returncode, done.stderr), (0, ""), records[1:-1])

    def test_synthetic_programs_get_about_the_ways_that_they_need(self) -> None:
        programs = random_programs(1)
        self.assertGreaterEqual(score(programs, 1, ipc_noise=0.005).within_one_way, 0.9)
        by_traffic = score(programs, 1, ipc_noise=None)
        self.assertLessEqual(by_traffic.misled + by_traffic.cannot_tell, 0.15)
        self.assertLessEqual(by_traffic.ways_ratio, 1.75)

    def test_very_noisy_curves_seldom_mislead(self) -> None:
        self.assertLessEqual(score(random_programs(1), 1, ipc_noise=0.1).misled, 0.02)


if __name__ == "__main__":
    unittest.main()
