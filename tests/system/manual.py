"""The manual's pages and their code blocks."""

import re
import textwrap

from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/**/*.md")])
FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.M)


def blocks(page):
    """(the words after the opening fence, the code) of each block."""
    found = FENCE.findall((ROOT / page).read_text())
    return [(words.split(), textwrap.dedent(code)) for words, code in found]


def first_block(page, language):
    return next(code for words, code in blocks(page) if words[:1] == [language])
