"""The files in deploy/, each read by the tool that it is for. tests/kernel runs them too."""

import re
import shutil

import pytest
from harness import BUILD, ROOT, execute, run


def tool(*words, **options):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    done = execute(*words, **options)
    assert done.stderr == "", done.stdout
    return done.stdout


@pytest.fixture
def install(tmp_path):
    def install_once():
        tool("cmake", "--install", BUILD / "deploy", env={"DESTDIR": tmp_path})
        return {file.relative_to(file.parents[1]).as_posix(): file for file in tmp_path.rglob("*")}

    return install_once


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(install):
    unit = install()["system/tidld.service"]
    # The program is not where the unit will find it.
    unit.write_text(re.sub(r"ExecStart=\S+", "ExecStart=/bin/true", unit.read_text()))
    tool("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)
    (unit.parent / "tidld.service.d").mkdir()
    shutil.copy(ROOT / "deploy/systemd/ti-opencl.conf", unit.parent / "tidld.service.d")
    tool("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)


# Look a setting up in systemd's NEWS before adding it here.
KNOWN_TO_SYSTEMD_239 = """After AmbientCapabilities CapabilityBoundingSet Description DeviceAllow
    DevicePolicy Documentation ExecStart ExecStartPre Group KillMode LockPersonality
    MemoryDenyWriteExecute NoNewPrivileges PrivateTmp ProtectControlGroups ProtectHome
    ProtectKernelModules ProtectKernelTunables ProtectSystem ReadWritePaths RemoveIPC Restart
    RestartSec RestrictAddressFamilies RestrictNamespaces RestrictRealtime RuntimeDirectory
    StartLimitIntervalSec StateDirectory StateDirectoryMode SupplementaryGroups
    SystemCallArchitectures SystemCallErrorNumber SystemCallFilter TimeoutStartSec Type UMask User
    WantedBy Wants WatchdogSec"""


def test_the_unit_that_an_old_image_gets_has_only_settings_of_systemd_239():
    script = re.search(r"newer='(/.*)'", (ROOT / "deploy/bundle/install").read_text())[1]
    units = tool("sed", script, *(ROOT / "deploy/systemd").glob("*.[ic]*"))
    settings = set(re.findall(r"^(\w+)=", units, re.M))
    assert {"WantedBy", "ExecStartPre"} < settings <= set(KNOWN_TO_SYSTEMD_239.split())


@pytest.fixture
def install_archive(tmp_path):
    """Runs the archive's installer, on a few files laid out as in the archive, into an image."""
    archive, image = tmp_path / "archive", tmp_path / "image"
    shutil.copytree(ROOT / "deploy/bundle", archive / "service")
    shutil.copy(ROOT / "deploy/tidld.conf", archive / "service")
    shutil.copy(ROOT / "deploy/bundle/install", archive)
    for name in ("files/bin/tidlctl", "files/share/tidld/old/file", "firmware/tidld-dsp.elf"):
        (archive / name).parent.mkdir(parents=True)
        (archive / name).touch()
    image.mkdir()

    def install(*words):
        return tool(archive / "install", f"--root={image}", *words)

    install.archive, install.image = archive, image
    return install


def test_an_upgrade_keeps_its_prefix_and_removes_what_the_archive_no_longer_has(install_archive):
    install_archive("--prefix", "/opt/x")
    shutil.rmtree(install_archive.archive / "files/share/tidld/old")
    assert "in /opt/x" in install_archive()
    assert [f.name for f in (install_archive.image / "opt/x/share/tidld").iterdir()] == ["install"]
    install_archive("--uninstall")
    assert [f.name for f in install_archive.image.rglob("*") if f.is_file()] == ["tidld.conf"]


@pytest.mark.parametrize(
    "text",
    [
        "backend = ti-opencl",
        "\ufeffBackend=TI-OpenCL\r\n",
        "#backend = sim\n  backend = ti-opencl\n",
    ],
)
def test_the_installer_reads_and_changes_the_backend_as_people_write_it(install_archive, text):
    install_archive()
    config = install_archive.image / "etc/tidld/tidld.conf"
    config.write_text(text)
    assert "for the backend ti-opencl" in install_archive()
    assert "for the backend remoteproc" in install_archive("--backend", "remoteproc")
    assert re.findall(r"^[^#].*", config.read_text().strip(), re.M) == ["backend = remoteproc"]


def test_cmake_and_the_manual_give_each_librarys_least_version():
    page = (ROOT / "docs/installing.md").read_text()
    files = [
        f
        for top in ("base", "engine", "daemon", "client")
        for f in ROOT.glob(f"{top}/**/CMakeLists.txt")
    ]
    calls = [
        call for f in files for call in re.findall(r"pkg_check_modules\(([^)]*)", f.read_text())
    ]
    modules = [word for call in calls for word in call.split() if not word.isupper()]
    modules.remove("stb")  # which has no releases
    assert len(modules) > 10
    assert [m for m in modules if ">=" not in m or m.replace(">=", " ") not in page] == []


def test_the_service_names_its_store():
    assert re.search(r"^store = /var/lib/tidld$", (ROOT / "deploy/tidld.conf").read_text(), re.M)


def test_installing_again_keeps_the_users_settings(install):
    install()["tidld/tidld.conf"].write_text("backend = remoteproc\n")
    assert install()["tidld/tidld.conf"].read_text() == "backend = remoteproc\n"


def test_every_commented_setting_is_one_that_the_daemon_takes(tmp_path):
    text, count = re.subn(r"(?m)^#(?=\w)", "", (ROOT / "deploy/tidld.conf").read_text())
    assert count > 5
    (tmp_path / "all.conf").write_text(text)
    run("tidld", "--config", tmp_path / "all.conf", "--version")


def test_the_overlay_reserves_what_the_firmware_maps(tmp_path):
    board = "/dts-v1/; / { reserved-memory { #address-cells = <2>; #size-cells = <2>; ranges; }; };"
    tool("dtc", "-q", "-I", "dts", "-o", "board.dtb", "-", input=board, cwd=tmp_path)
    overlay = ROOT / "deploy/devicetree/tidld.dtso"
    tool("dtc", "-@", "-I", "dts", "-O", "dtb", "-o", "tidld.dtbo", overlay, cwd=tmp_path)
    tool("fdtoverlay", "-i", "board.dtb", "-o", "all.dtb", "tidld.dtbo", cwd=tmp_path)

    header = (ROOT / "board/memory_map.h").read_text()
    address, size = (int(n, 16) for n in re.findall(r"#define SHARED_REGION_\w+ (0x\w+)", header))
    node = ["all.dtb", f"/reserved-memory/tidld@{address:x}"]
    assert (
        tool("fdtget", "-tu", *node, "reg", cwd=tmp_path).split() == f"0 {address} 0 {size}".split()
    )
    assert "no-map" in tool("fdtget", "-p", *node, cwd=tmp_path)
