"""Scores the files that lab_scenes.py has left in a folder, and prints each wrong answer."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab_scene_plans import OWN, SCENES, Scene, scene_numbered
from measure import records_in

# A scene with a culprit must slow its victim by at least this much, and one without by less.
# Otherwise it is not the scene that was meant, and it is not scored.
HARM = 0.08
# The stated slowdown may differ from the truth by this much.
TOLERANCE = 0.05


@dataclass(frozen=True)
class Harm:
    scene: Scene
    parts: dict[str, float]  # What each cause adds to the time that the work takes: 0.31 is 31%.

    def slowdown(self) -> float:
        return sum(self.parts.values())

    def is_meant(self) -> bool:
        return self.scene.harms_itself or bool(self.scene.culprits())

    def is_as_meant(self) -> bool:
        return self.is_meant() == (self.slowdown() >= HARM)

    def causes(self) -> list[str]:
        """Any cause is right that does at least half as much harm as the worst."""
        worst = max(self.parts.values())
        causes = [cause for cause, part in self.parts.items() if part >= worst / 2]
        return causes if self.is_meant() else ["none"]

    def describe(self) -> str:
        parts = ", ".join(f"{cause} {part:.0%}" for cause, part in self.parts.items())
        return " ".join([f"{self.slowdown():.0%} slower ({parts})", *self.scene.culprits()])


def true_harm(scene: Scene, truth: Counter[str]) -> Harm:
    stalls = {"cache": "cache_stalls", "bandwidth": "memory_stalls", "smt": "sibling_stalls"}
    unharmed = truth["cycles"] - sum(truth[key] for key in stalls.values())
    parts = {cause: truth[key] / unharmed for cause, key in stalls.items()}
    # On a CPU of its own, the victim waits only for the emulator to wake that CPU up.
    if scene.harms_itself or any(it.cpu == OWN for it in scene.neighbours):
        waits = truth["wait_ns"] / truth["run_ns"] * truth["cycles"] / unharmed
        parts["self" if scene.harms_itself else "cpu"] = waits
    return Harm(scene, parts)


@dataclass(frozen=True)
class Answer:
    number: int
    scene: Scene
    harm: Harm
    verdict: dict[str, Any]

    def accused(self) -> list[str]:
        suspects = self.verdict["suspects"]
        return [it["monitor"] for it in suspects if it.get("confirmed") is not False]

    def right(self) -> bool:
        """The cause is right, and every culprit is accused, before anyone else."""
        culprits = self.scene.culprits()
        first = self.accused()[: len(culprits)]
        return self.verdict["cause"] in self.harm.causes() and sorted(first) == sorted(culprits)

    def points_to_culprit(self) -> bool:
        """The verdict does not decide, but says that a culprit is the first to be worth a pause."""
        first = self.verdict["candidates"][:1]
        return self.verdict["cause"] == "unknown" and bool(set(first) & set(self.scene.culprits()))

    def names_innocent(self) -> bool:
        guilty = self.scene.culprits()
        if self.scene.harms_itself:
            guilty.append(f"{self.scene.victim.name}.service")
        return any(name not in guilty for name in self.accused())

    def clears_culprit(self) -> bool:
        cleared = [it for it in self.verdict["suspects"] if it.get("outcome") == "cleared"]
        return any(it["monitor"] in self.scene.culprits() for it in cleared)

    def stated_slowdown(self) -> float | None:
        if slowdown := self.verdict.get("slowdown"):
            return float(slowdown["value"])
        return 0 if self.verdict["cause"] == "none" else None

    def slowdown_is_close(self) -> bool:
        stated = self.stated_slowdown()
        return stated is not None and abs(stated - self.harm.slowdown()) <= TOLERANCE

    def flawless(self) -> bool:
        wrong = self.names_innocent() or self.clears_culprit()
        return self.right() and self.slowdown_is_close() and not wrong

    def describe(self, mode: str) -> str:
        stated = self.stated_slowdown()
        slowdown = "no slowdown stated" if stated is None else f"{stated:.0%} slower"
        mark = "right" if self.flawless() else "wrong, at least in part"
        return "\n  ".join(
            [
                f"\nScene {self.number}, {self.scene.title}; {mode}: {mark}",
                f"Truth: {self.harm.describe()}",
                " ".join([f"Verdict: {slowdown}, {self.verdict['cause']}", *self.accused()]),
                *(f"| {line}" for line in self.verdict["text"]),
            ]
        )


def wait_behind_observer(scene: Scene, watched: str, run_ns: int) -> int:
    """The truth is taken during the watch, and so includes waits that only watching causes."""
    for it in records_in(watched):
        if it["type"] == "summary" and it["monitor"] == f"{scene.victim.name}.service":
            behind = sum(part["ns"] for part in it["waits"] if part.get("by") == "[rdt-trace]")
            return int(behind * run_ns / it["busy_ns"])
    return 0


def read_answer(folder: Path, number: int, mode: str) -> Answer:
    scene = scene_numbered(number)
    truth = Counter(json.loads((folder / f"{number}.truth.json").read_text()))
    watched = (folder / f"{number}.watch.txt").read_text()
    truth["wait_ns"] -= wait_behind_observer(scene, watched, truth["run_ns"])
    output = (folder / f"{number}.{mode}.txt").read_text()
    failure = {"cause": "no-verdict", "suspects": [], "candidates": [], "text": [output[-500:]]}
    verdicts = (record for record in records_in(output) if record["type"] == "verdict")
    return Answer(number, scene, true_harm(scene, truth), next(verdicts, failure))


def show_scores(answers: dict[str, list[Answer]]) -> None:
    def row(title: str, test: Callable[[Answer], bool]) -> None:
        counts = (f"{sum(map(test, some))} of {len(some)}" for some in answers.values())
        print(f"  {title:<46}" + "".join(f"{count:>12}" for count in counts))

    print(f"\n  {'Emulated':<46}{'Watching':>12}{'--confirm':>12}")
    row("Right cause, and every culprit", Answer.right)
    row("Undecided, with a culprit as first candidate", Answer.points_to_culprit)
    row("An innocent named", Answer.names_innocent)
    row("A culprit cleared", Answer.clears_culprit)
    row("Slowdown within 5 points", Answer.slowdown_is_close)


def main(arguments: Sequence[str]) -> None:
    folder = Path(arguments[0])
    numbers = sorted(int(path.name.split(".")[0]) for path in folder.glob("*.truth.json"))
    answers: dict[str, list[Answer]] = {"watch": [], "confirm": []}
    for number in numbers:
        both = {mode: read_answer(folder, number, mode) for mode in answers}
        if not both["watch"].harm.is_as_meant():
            print(f"\nScene {number} is not scored. It was {both['watch'].harm.describe()}")
            continue
        for mode, answer in both.items():
            if number <= len(SCENES):
                answers[mode].append(answer)
            if not answer.flawless() or len(numbers) == 1 or number > len(SCENES):
                print(answer.describe(mode))
    show_scores(answers)
    if missing := [str(it) for it in range(1, len(SCENES) + 1) if it not in numbers]:
        print(f"\n  Not played yet: SEEDS={','.join(missing)}")


if __name__ == "__main__":
    main(sys.argv[1:])
