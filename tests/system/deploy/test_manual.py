"""The manual's links, options and examples.

A block whose fence says `sh test`, `console test` or `python test` is run. A page's shell blocks
form one script, and so do its Python blocks. They find a daemon and `example_folder`.
"""

import functools
import os
import re
import shutil
import sys

import pytest
from harness import BUILD, DEMO, ROOT, execute, run
from manual import FENCE, PAGES, blocks, help_of, tidlctl_commands
from PIL import Image

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9](?![\w*-])")


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_relative_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^) ]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def options_of(*words):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(*words), re.M))


@functools.cache
def all_options():
    """Those of the programs, and those that the repository's scripts define or pass on."""
    programs = [
        ["tidld"],
        ["tidld-emu"],
        ["tidlctl"],
        *(["tidlctl", c] for c in tidlctl_commands()),
    ]
    scripts = [*ROOT.glob("tests/bench/**/*.py"), *ROOT.glob("[td]*/**/*.sh")]
    in_scripts = {option for script in scripts for option in OPTION.findall(script.read_text())}
    return in_scripts.union(*(options_of(*words) for words in programs))


def allowed_in(words):
    """The options that a command line may have, or None if it is another program's."""
    program = words[0].removeprefix("build/bin/")
    command = next((word for word in words if word in tidlctl_commands()), None)
    if program in ("tidld", "tidld-emu"):
        return options_of(program)
    if program == "tidlctl" and command:
        return options_of(program, command)
    return all_options() if program in ("tidlctl", command) or program.startswith("--") else None


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_option_that_is_named_exists(page):
    snippets = re.findall(r"`([^`]+)`", prose(page))
    for _, code in blocks(page):
        snippets += code.replace("\\\n", " ").splitlines()
    unknown = []
    for snippet in snippets:
        for line in re.split(r" [|&#]+ |; ", snippet.removeprefix("$ ")):
            allowed = line.split() and allowed_in(line.split())
            unknown += [(o, line) for o in OPTION.findall(line) if allowed and o not in allowed]
    assert not unknown


def script_of(page, *languages):
    parts = []
    for words, code in blocks(page):
        if words[1:] == ["test"] and words[0] in languages:
            typed = re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.M)
            parts += typed if words[0] == "console" else [code]
    return "\n".join(parts)


@pytest.fixture
def example_folder(tmp_path, daemon, client, make_model, demo_package):
    """The demo's files, under their own names and under those that the examples use."""
    for folder in (tmp_path, tmp_path / "deploy/demo"):
        shutil.copytree(DEMO, folder, dirs_exist_ok=True)
    links = {
        demo_package: ["my-package", "net"],
        demo_package / "net.bin": ["net.bin"],
        demo_package / "param.bin": ["param.bin"],
        "residual.onnx": ["net.onnx"],
        "samples": ["photos", "validation"],
        BUILD: ["build"],
    }
    for target, names in links.items():
        for name in names:
            (tmp_path / name).symlink_to(target)
    for name in ("cat.jpg", "street.jpg"):
        Image.open(tmp_path / "samples/bag.png").resize((160, 120)).save(tmp_path / name)
    (tmp_path / "val.txt").write_text("samples/bag.png bag\n")

    run("tidlctl", "--server", daemon.url, "load", "classifier", demo_package)
    client.load("detector", make_model("detector"))
    client.load("roads", make_model("segmenter"))
    return tmp_path


EXAMPLES = [
    pytest.param(interpreter, script, id=f"{name_of(page)}-{languages[0]}")
    for page in PAGES
    for interpreter, languages in (
        (["bash", "-euo", "pipefail"], ["sh", "console"]),
        ([sys.executable, "-W", "error"], ["python"]),
    )
    if (script := script_of(page, *languages))
]


@pytest.mark.heavy
@pytest.mark.parametrize(("interpreter", "script"), EXAMPLES)
def test_the_examples_run(interpreter, script, example_folder, daemon):
    settings = {
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "client/python"),
        "TIDLD_SERVER": daemon.url,
        "HOME": str(example_folder),
    }
    words = [*interpreter, "-c", script.replace("tcp://127.0.0.1:5729", daemon.url)]
    done = execute(*words, cwd=example_folder, env=settings, input="", errors="replace")
    assert "not found" not in done.stderr  # the shell goes on after a failed $(...)
