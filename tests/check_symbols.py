"""Checks the product's object files: no name is defined twice, and no files call each other in a
circle. A name in two static libraries would link without a word, to whichever comes first."""

import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def symbols_of(build):
    objects = [path.relative_to(build) for path in build.glob("*/**/*.c.o")]
    objects = [path for path in objects if path.parts[0] not in ("tests", "firmware")]
    listing = subprocess.check_output(["nm", "-A", "-g", *objects], cwd=build, text=True)
    defined, used = defaultdict(set), defaultdict(set)
    for line in listing.splitlines():
        path, fields = line.split(":", 1)
        source = re.sub(r"CMakeFiles/[^/]+/|\.o$", "", path)
        *_, kind, name = fields.split()
        if name != "main":
            (used if kind == "U" else defined)[name].add(source)
    return defined, used


def main():
    defined, used = symbols_of(Path(sys.argv[1]))
    problems = [
        f"{name} is defined in {' and '.join(sorted(sources))}"
        for name, sources in defined.items()
        if len(sources) > 1
    ]
    calls = graphlib.TopologicalSorter()
    for name, callers in used.items():
        for caller in callers:
            calls.add(caller, *defined.get(name, set()) - {caller})
    try:
        calls.prepare()
    except graphlib.CycleError as error:
        problems.append("these call each other in a circle: " + ", ".join(error.args[1][1:]))
    return "\n".join(problems) or None


if __name__ == "__main__":
    sys.exit(main())
