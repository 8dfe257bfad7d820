"""Sums gcov's JSON lines into a table of folders: gcov ... | coverage_table.py BUILD"""

import collections
import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRODUCT = ("base", "proto", "engine", "board", "daemon", "client")


def read_lines(reports, build):
    """{(file, line number): whether it ran in any program}"""
    ran = collections.defaultdict(bool)
    for report in reports:
        for file in json.loads(report)["files"]:
            path = (build / file["file"]).resolve()
            if any(path.is_relative_to(ROOT / folder) for folder in PRODUCT):
                for line in file["lines"]:
                    ran[path.relative_to(ROOT), line["line_number"]] |= line["count"] > 0
    return ran


def main():
    folders = collections.defaultdict(list)
    for (path, _), ran in read_lines(sys.stdin, Path(sys.argv[1])).items():
        folders[path.parent.parts[:2]].append(ran)
    rows = {f"`{'/'.join(parts)}/`": folders[parts] for parts in sorted(folders)}
    rows["All"] = [ran for lines in folders.values() for ran in lines]
    print("| Folder | Lines | Run |\n|---|--:|--:|")
    for name, lines in rows.items():
        print(f"| {name} | {len(lines)} | {sum(lines) / len(lines):.1%} |")


if __name__ == "__main__":
    main()
