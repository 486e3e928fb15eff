"""How rdt-trace, in pqos's place, finds the real pqos on PATH. A script stands in for that."""

import os
import pathlib
import shutil
import subprocess
import tempfile
import unittest

PROGRAM = os.path.abspath(os.environ["RDT_TRACE"])


class RealPqos(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = pathlib.Path(folder.name)
        self.place("link").symlink_to(PROGRAM)
        shutil.copy(PROGRAM, self.place("copy"))
        self.place("folder").mkdir()
        self.place("data").write_text("This is not executable.")
        self.script("wrapper", f'tool="{PROGRAM}"; exec "$tool" pqos "$@"')
        os.symlink(PROGRAM, self.root / "rdt-trace")
        self.script(
            "clean",
            f'exec /usr/bin/env -i PATH="$PATH" {self.root}/rdt-trace pqos "$@"',
        )
        self.script("real", 'printf "<%s>" "$@"; exit 7')
        self.impostors = ["link", "folder", "copy", "data", "wrapper", "clean", "link"]

    def place(self, name: str) -> pathlib.Path:
        (self.root / name).mkdir()
        return self.root / name / "pqos"

    def script(self, name: str, body: str) -> None:
        path = self.place(name)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def pqos(self, folders: list[str], *flags: str) -> subprocess.CompletedProcess[str]:
        path = ":".join(str(self.root / it) for it in folders)
        return subprocess.run(
            ["pqos", *flags],
            env={"PATH": path},
            capture_output=True,
            text=True,
            timeout=30,
            check=False,
        )

    def test_it_gets_the_arguments_past_every_way_back_to_rdt_trace(self) -> None:
        for first in ("link", "copy", "wrapper", "clean"):
            outcome = self.pqos(
                [first, *self.impostors, "real"], "-Ie", "llc:1=f; ", ""
            )
            self.assertEqual(
                (outcome.returncode, outcome.stdout, outcome.stderr),
                (7, "<-Ie><llc:1=f; ><>", ""),
            )

    def test_without_it_the_message_says_what_to_install(self) -> None:
        outcome = self.pqos(self.impostors, "-m", "all:0", "-s")
        self.assertEqual((outcome.returncode, outcome.stdout), (127, ""))
        self.assertRegex(outcome.stderr, "-s needs the real pqos.*intel-cmt-cat")


if __name__ == "__main__":
    unittest.main()
