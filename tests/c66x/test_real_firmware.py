"""The real ELFs on the simulator, behind `tidld --backend remoteproc`."""

import contextlib
import json
import re
import shutil
import time

import pytest
from boards import Emulator
from harness import ROOT, Daemon, program, run, wait_until
from rpc import RpcError
from ti_models import LARGE, SMALL, check_trace, ti_model
from toolchain import FIRMWARE, call, tool
from yolox import assert_served_bytes_are_the_simulators, import_yolox

MODES = ["stored", "frame"]
FIRST_ELF = "tidld-40800000.dsp.elf"


@contextlib.contextmanager
def board(folder, firmware=FIRMWARE, dsps=1, options=()):
    words = ("--cores", f"dsp={dsps}", "--firmware", firmware, "--profile", *options)
    with Emulator(folder / "root", *words) as emulator:  # noqa: SIM117
        with Daemon(folder / "tidld.log", *emulator.flags, "--store", "none") as daemon:
            yield emulator, daemon


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with board(tmp_path_factory.mktemp("board")) as pair:
        yield pair


@pytest.fixture
def client(served):
    """No DSP may fail during a test."""
    emulator, daemon = served
    client = daemon.connect()
    before = [core["restarts"] for core in client.call("info")["cores"]]
    yield client
    client.unload_all()
    assert [core["restarts"] for core in client.call("info")["cores"]] == before, emulator.log


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A daemon on this machine, whose kernels other tests hold to the reference."""
    with Daemon(tmp_path_factory.mktemp("host") / "tidld.log") as daemon:
        yield daemon


@pytest.fixture
def oracle(host):
    def trace(model, frame, mode="stored"):
        client = host.connect()
        client.load("oracle", model, range=mode, force=True)
        return client.infer("oracle", frame, trace=True)["trace"]

    return trace


@pytest.fixture
def load_on_dsp(host):
    def load(client, model, mode="stored"):
        layers = host.connect().load("shape", model, force=True)["layers"]
        groups = f"{layers[0]['index']}-{layers[-1]['index']}:dsp"
        return client.load("net", model, range=mode, groups=groups, force=True)

    return load


def infer_on_dsp(client, frame, **options):
    answer = client.infer("net", frame, **options)
    assert [group["core"] for group in answer["timing"]["groups"]] == ["dsp"]
    return answer


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", SMALL + LARGE)
def test_every_layer_of_tis_models_matches(load_on_dsp, client, oracle, data, name, mode):
    model = ti_model(data, name)
    frame = model.frame[: load_on_dsp(client, model, mode)["frame_bytes"]]
    trace = infer_on_dsp(client, frame, trace=True)["trace"]
    check_trace(trace, data, name, mode)
    if any(tensor["dtype"] == "f32" for tensor in trace):  # the tables hold no floats
        assert trace == oracle(model, frame, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *((kind, 1) for kind in ("classifier", "segmenter", "detector", "every-layer")),
        *(("random", seed) for seed in range(1, 41)),
    ],
)
def test_seeded_networks_match(load_on_dsp, client, oracle, make_model, kind, seed, mode):
    """Without a trace the tensors lie elsewhere, and the second frame finds the caches warm."""
    model = make_model(kind, seed)
    load_on_dsp(client, model, mode)
    trace = infer_on_dsp(client, model.frame, trace=True)["trace"]
    assert trace == oracle(model, model.frame, mode)
    frame = model.noise(seed)
    expected = oracle(model, frame, mode)
    assert all(t in expected for t in infer_on_dsp(client, frame)["outputs"])


def test_yolox_gives_the_simulators_bytes(served, client, data, tmp_path):
    package = import_yolox(program("tidlctl"), data, tmp_path / "yolox")
    layers = json.loads((package / "model.json").read_text())["layers"]
    groups = ["--groups", f"1-{len(layers) - 2}:dsp"]
    assert_served_bytes_are_the_simulators(program("tidlctl"), data, package, served[1], *groups)
    cores = client.call("stats", model="yolox")["cores"]
    assert [core["kind"] for core in cores if core["runs"]] == ["dsp"]


def test_the_selftest_passes_on_both_dsps(tmp_path):
    with board(tmp_path, dsps=2) as (_, daemon):
        report = run("tidlctl", "--server", daemon.url, "selftest").stdout
        assert len(re.findall(r"^ +\d +dsp +passed", report, re.M)) == 2


def test_times_are_the_simulators_cycles_at_750_mhz(load_on_dsp, served, client, make_model):
    model = make_model("classifier")
    load_on_dsp(client, model)
    runs = [infer_on_dsp(client, model.frame, core=0)["timing"]["groups"][0] for _ in range(3)]
    profile = (served[0].root / "cores/dsp0/profile").read_text().splitlines()
    cycles, issued, *stalls = map(int, profile[1].split()[:-1])
    assert cycles == issued + sum(stalls)
    assert 0.7 * cycles < runs[-1]["run_us"] * 750 <= cycles
    assert client.call("stats", model="net")["simulated"]


@pytest.mark.parametrize("fault", ["crash", "wrong", "garbage"])
def test_a_fault_costs_no_frame(load_on_dsp, tmp_path, oracle, make_model, fault):
    model = make_model("classifier")
    with board(tmp_path) as (emulator, daemon):
        client = daemon.connect()
        load_on_dsp(client, model)
        emulator.order("dsp0", fault)
        assert infer_on_dsp(client, model.frame, trace=True)["trace"] == oracle(model, model.frame)
        assert client.call("info")["cores"][0]["restarts"] == 1


def test_a_watchdog_that_earlier_firmware_armed_restarts_no_dsp(tmp_path):
    with board(tmp_path, dsps=2, options=["--watchdog"]) as (emulator, daemon):
        time.sleep(2)  # the emulator's timers overflow after one second
        cores = daemon.connect().call("info")["cores"]
        assert [core["restarts"] for core in cores if core["kind"] == "dsp"] == [0, 0]
        assert "has stopped" not in emulator.log


def planted(folder, source, old, new):
    """A folder with the first DSP's firmware, built with one change in one file."""
    text = (ROOT / source).read_text()
    assert old in text
    changed = folder / source.split("/")[-1]
    changed.write_text(text.replace(old, new, 1))
    work = FIRMWARE / "work"
    flags = ["-march=c674x", "-msdata=none", "-O2", "-ffreestanding", f"-I{ROOT}"]
    flags += [f"-I{work}/include", "-nostdlib", "-T", work / "link.ld", "-Wl,--gc-sections"]
    inputs = [work / "dsp1.o", changed, work / "libfirmware.a", "-lgcc"]
    call(tool("gcc"), *flags, *inputs, "-o", folder / FIRST_ELF, check=True)
    return folder


@pytest.mark.parametrize(
    ("dropped", "complaint"),
    [
        ("platform_cache_invalidate(areas->input.data, frame->input.size);", "the frame"),
        ("platform_cache_write_back(areas.result.data, frame->result.size);", "its result"),
    ],
)
def test_a_dropped_cache_operation_is_caught(load_on_dsp, tmp_path, make_model, dropped, complaint):
    """Stale lines harm only if a frame's work leaves them in the cache, so it tries small nets."""
    firmware = planted(tmp_path, "board/firmware/frame.c", dropped, "")
    with board(tmp_path, firmware) as (_, daemon):
        client = daemon.connect()
        with contextlib.suppress(RpcError):
            for seed in range(1, 5):
                model = make_model("random", seed)
                load_on_dsp(client, model)
                for frame in (model.frame, model.frame[::-1]):
                    infer_on_dsp(client, frame)
                client.unload_all()
        assert f"{complaint} in shared memory fails" in daemon.log


def test_a_result_read_a_cycle_early_is_caught(tmp_path):
    """The chip allows it, and so does the simulator: it is the selftest that must notice."""
    source = "board/firmware/kernels/loops/accumulators.S"
    first = "    smpy32  .m1     a17, a0, a21\n||  smpy32  .m2     b17, b6, b21\n"
    second = "    smpy32  .m1     a18, a0, a22\n||  smpy32  .m2     b18, b6, b22\n"
    firmware = planted(tmp_path, source, first + second, second + first)
    with board(tmp_path, firmware) as (emulator, daemon):
        report = run("tidlctl", "--server", daemon.url, "selftest", status=1).stdout
        assert re.search(r"0 +dsp +FAILED", report, re.I), report
        assert "has stopped" not in emulator.log


def test_a_wrong_mailbox_offset_is_caught(tmp_path):
    firmware = planted(tmp_path, "board/firmware/c66x/platform.c", "0x40 + 4", "0x44 + 4")
    with Emulator(tmp_path / "root", "--cores", "dsp=1", "--firmware", firmware) as emulator:
        words = ("--store", "none", "--listen", "tcp://127.0.0.1:0", "--boot-timeout-ms", 1000)
        run("tidld", *emulator.flags, *words, "--processor", "40800000.dsp", status=1)
        wait_until(lambda: "where nothing answers" in emulator.log)
        assert "dsp0 has stopped: at 0x9500" in emulator.log
        assert "(platform_mailbox_" in emulator.log


def test_a_folder_without_firmware_is_refused(tmp_path):
    def refusal(*words):
        words = ("--root", tmp_path / "root", "--firmware", tmp_path, *words)
        return run("tidld-emu", *words, status=2).stderr

    assert "--target firmware" in refusal()
    shutil.copy(FIRMWARE / "work/dsp1.o", tmp_path / FIRST_ELF)
    assert "no little-endian C6000 executable" in refusal("--cores", "dsp=1")
    assert "one or two DSPs" in refusal("--cores", "dsp=3")
    assert "leave out --region-size" in refusal("--region-size", "1M")
