"""Holds every #include against the table of folders in docs/architecture.md."""

import fnmatch
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def allowed_includes():
    page = (ROOT / "docs" / "architecture.md").read_text()
    rows = re.findall(r"^\| `([\w/]+/)` \|[^|]*\|([^|]*)\|$", page, re.M)
    patterns = {folder: re.findall(r"`([\w/*]+)`", cell) for folder, cell in rows}
    return {
        folder: {
            folder,
            "base/",
            *(name for own in listed for name in fnmatch.filter(patterns, own)),
        }
        for folder, listed in patterns.items()
    }


def home(path, folders):
    return max((folder for folder in folders if path.startswith(folder)), key=len, default=None)


def main():
    allowed = allowed_includes()
    problems = []
    for source in sorted(ROOT.glob("*/**/*.[ch]")):
        path = source.relative_to(ROOT).as_posix()
        if path.startswith(("build", "tests/", "docs/", ".")):
            continue
        folder = home(path, allowed)
        if not folder:
            problems.append(f"{path}: its folder is not in the table")
            continue
        for header in re.findall(r'^#include "(\w+/[^"]+)"', source.read_text(), re.M):
            if (ROOT / header).exists() and home(header, allowed) not in allowed[folder]:
                problems.append(f"{path}: {folder} may not include {header}")
    return "\n".join(problems) or None


if __name__ == "__main__":
    sys.exit(main())
