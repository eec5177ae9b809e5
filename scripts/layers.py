# SPDX-License-Identifier: GPL-2.0-only
"""Check that no folder of the module includes one above it or beside it.

Usage: layers.py [ROOT], where ROOT is a source tree; by default this one.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Top to bottom. Folders of one layer may not include each other.
LAYERS = ("ctl", "sock", "native v3", "session", "path", "mem", "verbs", "key",
          "lib")
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS)
         for folder in layer.split()}
MODULE = "net_rds_ib"
TRACE = "include/trace/events/rds_ib.h"
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<([^>]+)>)?')


def layer_fault(source: Path, folder: str) -> str | None:
    """Why source, relative to the root, may not include from folder."""
    if folder not in DEPTH:
        return f"{folder}/ is not a layer"
    if source == Path(MODULE, "main.c"):
        return None
    if source == Path(TRACE):
        return None if folder == "lib" else "tracepoints may include only lib/"
    own = source.parts[1]
    if own not in DEPTH:
        return "only main.c may include a layer from outside the layers"
    if folder == own or DEPTH[folder] > DEPTH[own]:
        return None
    where = "beside" if DEPTH[folder] == DEPTH[own] else "above"
    return f"{folder}/ is {where} {own}/"


def include_fault(root: Path, source: Path, quoted: str | None,
                  angled: str | None) -> str | None:
    """Why source may not include "quoted" or <angled>."""
    name = PurePosixPath(quoted or angled or "")
    if not name.parts:
        return "the header must be named literally"
    if name.is_absolute() or ".." in name.parts:
        return "the path may not be absolute or contain .."
    if angled:
        # Kbuild puts both the root and the module's folder on the search path.
        ours = (name.parts[0] in (*DEPTH, MODULE)
                or (root / MODULE / name).exists())
        return 'the module\'s own headers take "", not <>' if ours else None
    if len(name.parts) > 1:
        return layer_fault(source, name.parts[0])
    if source == Path(TRACE):
        return "tracepoints may include only lib/"
    if source == Path(MODULE, "compat.h") and quoted == "probed.h":
        return None
    if quoted == "compat.h" or (root / source.parent / name).exists():
        return None
    return "it is neither compat.h nor in this folder"


def faults(root: Path) -> Iterator[str]:
    for path in [*sorted((root / MODULE).rglob("*.[ch]")), root / TRACE]:
        source = path.relative_to(root)
        top, folder, *rest = source.parts
        if top == MODULE and rest and folder not in DEPTH:
            yield f"{source}:1: {folder}/ is not a layer"
            continue
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if (match := INCLUDE.match(line)) and (
                    fault := include_fault(root, source, match[1], match[2])):
                yield f"{source}:{number}: {match[0].strip()}: {fault}"


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    found = list(faults(root))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
