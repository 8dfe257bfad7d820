"""What users install, used outside the checkout: the build, the .deb and the Python package."""

import os
import re
import shutil
import sys
import zipfile

import pytest
from harness import BUILD, DEMO, ROOT, execute, output_of, run
from manual import first_block, tidlctl_commands

pytestmark = pytest.mark.heavy
SAMPLES = DEMO / "samples"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed, and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_deb_holds_the_service_and_runs_the_demo(tmp_path):
    if not shutil.which("dpkg-deb"):
        pytest.skip("this is not Debian")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", cwd=tmp_path)
    (deb,) = tmp_path.glob("tidld_*.deb")
    output_of(ROOT / "tests/check-deb.sh", deb, output_of("dpkg", "--print-architecture").strip())

    output_of("dpkg-deb", "--extract", deb, tmp_path / "root")
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.rmtree(tmp_path / "deploy/demo")
    (tmp_path / "deploy/demo").symlink_to(tmp_path / "root/usr/share/tidld/demo")
    printed = output_of("deploy/demo.sh", cwd=tmp_path, env={"TIDLD_BUILD": tmp_path / "root/usr"})
    assert re.search(r"trouser\.png.* trouser\b", printed)
    assert "version 2 is active" in printed


def test_a_c_program_builds_through_pkg_config_and_cmake(prefix, daemon, demo_package, tmp_path):
    run("tidlctl", "--server", daemon.url, "load", "m", demo_package)
    (tmp_path / "classify.c").write_text(first_block("docs/clients.md", "c"))
    (tmp_path / "CMakeLists.txt").write_text(first_block("docs/installing.md", "cmake"))
    libraries = next(prefix.rglob("libtidld.so.1")).parent
    command = re.search(r"^cc .*", (ROOT / "docs/installing.md").read_text(), re.M)[0]
    output_of("sh", "-c", command, cwd=tmp_path, env={"PKG_CONFIG_PATH": libraries / "pkgconfig"})
    output_of(
        "cmake", "-B", "build", "-G", "Ninja", cwd=tmp_path, env={"CMAKE_PREFIX_PATH": prefix}
    )
    output_of("cmake", "--build", "build", cwd=tmp_path)

    for program in (tmp_path / "classify", tmp_path / "build/classify"):
        words = (program, daemon.url, "m", SAMPLES / "trouser.png")
        assert output_of(*words, env={"LD_LIBRARY_PATH": libraries}).split()[1] == "trouser"


def test_the_man_pages_say_all_that_help_does(prefix):
    commands = tidlctl_commands()
    assert {"load", "selftest"} < set(commands)
    for words in (["tidld"], ["tidld-emu"], ["tidlctl"], *(["tidlctl", c] for c in commands)):
        (page,) = prefix.glob(f"share/man/man?/{'-'.join(words)}.?")
        groff = ("groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=1000n", page)
        shown = execute(*groff)
        assert not shown.stderr
        text = " ".join(shown.stdout.lower().split())
        for line in run(*words, "--help").stdout.removeprefix("Usage:").lower().splitlines():
            assert " ".join(line.split()).removesuffix(":") in text


def test_bash_completes_commands_options_values_and_models(prefix, daemon, client, make_model):
    client.load("faces", make_model())
    client.load("fruit", make_model())

    def complete(line):
        script = """source "$1"; compopt() { echo "<$2>"; }
            COMP_LINE=$2 COMP_POINT=${#2}; _tidld "${2%% *}"; echo "${COMPREPLY[@]}" """
        file = prefix / "share/bash-completion/completions" / line.split()[0]
        settings = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "TIDLD_SERVER": daemon.url}
        return output_of("bash", "-c", script, "-", file, line, env=settings).split()

    assert complete("tidlctl in") == ["infer", "info"]
    assert complete("tidlctl --token list --json ro") == ["rollback"]
    assert complete("tidlctl load m --no") == ["--no-activate"]
    assert complete("tidlctl load m --range ") == ["auto", "stored", "frame"]
    assert complete("tidlctl load m --range=f") == ["frame"]
    assert complete("tidlctl infer ") == ["faces", "fruit"]
    assert complete(f"tidlctl -s {daemon.url} infer --top 3 fr") == ["fruit"]
    assert complete("tidlctl infer faces ") == ["<default>"]
    assert complete("tidlctl infer faces --top ") == []
    assert complete("tidld --sto") == ["--store"]
    assert complete("tidld --store ") == ["<dirnames>"]


def pip(*words, cwd):
    """Without the network: the tests' own environment has the builder and the dependencies."""
    flags = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    output_of(sys.executable, "-m", "pip", *words, *flags, cwd=cwd)


def wheel(folder):
    pip("wheel", ROOT / "client/python", cwd=folder)
    version = run("tidld", "--version").stdout.split()[1]
    path = folder / f"tidld-{version}-py3-none-any.whl"
    assert "tidld/py.typed" in zipfile.ZipFile(path).namelist()
    return path


def git_url(folder):
    """Of a repository with the files as they are now, committed or not."""
    repository = folder / "repository"
    shutil.copytree(ROOT / "client/python", repository / "client/python")
    for words in (["init"], ["add", "."], ["commit", "--message=all"]):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        output_of("git", *identity, *words, cwd=repository, env={"GIT_CONFIG_GLOBAL": os.devnull})
    return f"git+file://{repository}#subdirectory=client/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_python_package_scores_a_folder(source, daemon, demo_package, tmp_path):
    pip("install", "--no-compile", "--target", "site", source(tmp_path), cwd=tmp_path)
    (tmp_path / "my-package").symlink_to(demo_package)
    (tmp_path / "samples").symlink_to(SAMPLES)
    example = first_block("docs/clients.md", "python")
    assert len(example.splitlines()) <= 10
    settings = {"PYTHONPATH": tmp_path / "site", "TIDLD_SERVER": daemon.url}
    printed = output_of(sys.executable, "-c", example, cwd=tmp_path, env=settings)
    assert re.fullmatch(r"(9|10) of 10 right\n", printed)


def test_configure_takes_protoc_where_there_is_no_protoc_c(tmp_path):
    """Only the configuring is tried, so protoc is a stand-in that never runs."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in set(os.listdir("/usr/bin")) - {"protoc", "protoc-c"}:
        (tools / name).symlink_to(f"/usr/bin/{name}")
    (tools / "protoc").symlink_to(shutil.which("false"))
    words = ["-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja"]
    output_of(
        shutil.which("cmake"), *words, "-DCMAKE_IGNORE_PATH=/usr/bin;/bin", env={"PATH": tools}
    )
    command = f"{tools}/protoc --plugin=protoc-gen-c={tools}/protoc-gen-c"
    assert command in (tmp_path / "build/build.ninja").read_text()
