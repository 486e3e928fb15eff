"""unless_passed.py CACHE COMPILE_COMMANDS LINTER [OPTION]... FILE

Runs clang-tidy on a file, unless it has passed before with all the same inputs.
"""

import hashlib
import json
import pathlib
import shlex
import shutil
import subprocess
import sys


def fingerprint(database: pathlib.Path, command: list[str]) -> str | None:
    source = pathlib.Path(command[-1]).resolve()
    linter = pathlib.Path(shutil.which(command[0]) or command[0]).stat()
    digest = hashlib.sha256(repr((command, linter.st_size, linter.st_mtime)).encode())
    inputs = [folder / ".clang-tidy" for folder in source.parents]
    inputs = [path for path in inputs if path.exists()]
    entries = json.loads(database.read_text())
    entries = [it for it in entries if pathlib.Path(it["file"]).resolve() == source]
    for entry in entries:
        words = shlex.split(entry["command"])
        output = words.index("-o")
        listing = subprocess.run(
            [*words[:output], *words[output + 2 :], "-M"],
            cwd=entry["directory"],
            capture_output=True,
            text=True,
            check=False,
        )
        if listing.returncode != 0:
            return None
        digest.update(entry["command"].encode())
        headers = shlex.split(listing.stdout.replace("\\\n", " "))[1:]
        inputs += [pathlib.Path(entry["directory"], header) for header in headers]
    for path in inputs:
        digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest() if entries else None


def main() -> int:
    cache, database, *command = sys.argv[1:]
    before = fingerprint(pathlib.Path(database), command)
    if before and pathlib.Path(cache, before).exists():
        return 0
    status = subprocess.run(command, check=False).returncode
    # The file may have been edited meanwhile.
    if status == 0 and before and before == fingerprint(pathlib.Path(database), command):
        pathlib.Path(cache).mkdir(parents=True, exist_ok=True)
        pathlib.Path(cache, before).touch()
    return status


if __name__ == "__main__":
    sys.exit(main())
