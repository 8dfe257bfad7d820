"""The manual's pages and their code blocks, and the programs' help."""

import functools
import re
import textwrap

from harness import ROOT, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/**/*.md")])
FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.M)


def blocks(page):
    """(the words after the opening fence, the code) of each block."""
    found = FENCE.findall((ROOT / page).read_text())
    return [(words.split(), textwrap.dedent(code)) for words, code in found]


def first_block(page, language):
    return next(code for words, code in blocks(page) if words[:1] == [language])


@functools.cache
def help_of(*words):
    return run(*words, "--help").stdout


def tidlctl_commands():
    return re.findall(r"^  ([a-z]+)  ", help_of("tidlctl"), re.M)
