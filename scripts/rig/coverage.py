# SPDX-License-Identifier: GPL-2.0-only
"""Which lines of the module have run, by the debug kernel's gcov.

With RDSIB_COVERAGE set to a folder, each cluster leaves its counts there.
Running this module then adds them up, and fails if too little was reached.
"""

import base64
import io
import json
import os
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

from . import build, host
from .node import Node

FOLDER = os.environ.get("RDSIB_COVERAGE")
SOURCES = "net_rds_ib/"
# Percent of the lines under each prefix.
REQUIRED = {"native/": 97, "": 97}

Lines = dict[str, dict[int, bool]]


def save(node: Node) -> None:
    """The kernel keeps the counts of a module through its reloads."""
    assert FOLDER
    objects = build.build_module("debug").parent / SOURCES
    # Files of debugfs have no size, so tar needs copies.
    packed = node.run(["/run/busybox", "sh", "-c", (
        f"cd '/sys/kernel/debug/gcov{objects}' && mkdir /tmp/gcov && "
        "cp --parents *.gcda */*.gcda /tmp/gcov && "
        "tar -C /tmp/gcov -c . | base64")], check=False).stdout
    if not packed:
        return
    with (tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as tar,
          tempfile.TemporaryDirectory() as scratch):
        tar.extractall(scratch)
        counts = list(Path(scratch).rglob("*.gcda"))
        for file in counts:
            notes = file.with_suffix(".gcno")
            notes.symlink_to(objects / notes.relative_to(scratch))
        text = host.output("gcov", "--json-format", "--stdout", *counts)
    handle, _ = tempfile.mkstemp(".json", dir=FOLDER)
    with open(handle, "w") as out:
        out.write(text)


def merge(folder: Path) -> Lines:
    lines: Lines = defaultdict(lambda: defaultdict(bool))
    for saved in folder.glob("*.json"):
        for unit in saved.read_text().splitlines():
            for file in json.loads(unit)["files"]:
                _, ours, name = file["file"].rpartition(SOURCES)
                for line in file["lines"] if ours else []:
                    lines[name][line["line_number"]] |= bool(line["count"])
    return lines


def percent(lines: Lines, prefix: str) -> float:
    ran = [hit for name, file in lines.items() if name.startswith(prefix)
           for hit in file.values()]
    return 100 * sum(ran) / len(ran) if ran else 0


def main() -> None:
    assert FOLDER
    lines = merge(Path(FOLDER))
    for name, file in sorted(lines.items()):
        missed = [str(number) for number in sorted(file) if not file[number]]
        if missed:
            print(f"{percent(lines, name):5.1f}% {name}:", *missed)
    for prefix, least in REQUIRED.items():
        print(f"{percent(lines, prefix):5.1f}% of {SOURCES}{prefix}, "
              f"where {least}% is required")
    sys.exit(any(percent(lines, prefix) < least
                 for prefix, least in REQUIRED.items()))


if __name__ == "__main__":
    main()
