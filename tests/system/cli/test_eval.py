"""tidlctl eval."""

import json
import shutil
import unicodedata

import numpy as np
import onnx
import pytest
from harness import DEMO
from onnx_net import Net, save_text
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SOURCE = DEMO / "residual.onnx"
LABELS = (DEMO / "labels.txt").read_text().lower().splitlines()


def put(folder, *pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        shutil.copy(DEMO / f"samples/{picture}.png", folder)


def test_every_kind_of_model_and_of_labelling(tidlctl, package, tmp_path, ctl):
    put(tmp_path / "set/Bag", "bag", "coat")
    put(tmp_path / f"set/{LABELS.index('coat')}", "coat")
    listing = tmp_path / "list.csv"
    listing.write_text("file,class\r\nset\\Bag\\bag.png,bag\r\nset/Bag/coat.png,BAG\r\n")
    ctl("load", "m", package)
    for model in ([package], ["m"], [SOURCE, "--model", package], [SOURCE, "--preset", "unit"]):
        words = ["eval", *model, "--labels", DEMO / "labels.txt"]
        score = ctl.json(*words, tmp_path / "set")
        assert (score["pictures"], score["correct"]) == (3, 2)
        assert 0.5 < score["confidence"] <= 1
        assert ctl.json(*words, listing)["top1"] == 0.5
    assert "--preset" in tidlctl("eval", SOURCE, listing, status=1).stderr
    (tmp_path / "set/Bag/broken.png").write_bytes(b"")
    assert "broken.png" in tidlctl("eval", package, tmp_path / "set", status=1).stderr
    (tmp_path / "set/bog").mkdir()
    assert "nearest label" in tidlctl("eval", package, tmp_path / "set", status=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "bag.png,bag,train,0.5\nankle-boot.png,ankle boot,test,1",
        "bag.png 8 640 480\nankle-boot.png ankle boot 640 480",
        'path;size;Label\n"bag.png";3;"Bag"\n"ankle-boot.png";5;"Ankle boot"',
        "path\tnote\tclass_id\nbag.png\t\t8\nankle-boot.png\tcoat\t9",
    ],
)
def test_lists_may_have_further_columns(tidlctl, package, tmp_path, text):
    put(tmp_path, "bag", "ankle-boot")
    (tmp_path / "list.txt").write_text(text)
    score = tidlctl.json("eval", package, tmp_path / "list.txt")
    assert [(row["index"], row["top1"]) for row in score["classes"]] == [(8, 1), (9, 1)]


def test_unlabelled_classes_must_bear_the_folders_order_out(tidlctl, tmp_path):
    for letter, label in zip("abcdefghij", LABELS):
        put(tmp_path / letter, label.split("/")[0].replace(" ", "-"))
    words = ["eval", SOURCE, tmp_path, "--preset", "unit"]
    assert tidlctl.json(*words)["top1"] >= 0.9
    (tmp_path / "i").rename(tmp_path / "k")
    assert "--labels" in tidlctl(*words, status=1).stderr


def test_each_input_has_its_own_pictures_and_normalisation(tidlctl, tmp_path, ctl):
    """The class is the brighter of two pictures, of which the second is smaller and on -1 to 1."""
    text = """g (float[1,1,8,8] a, float[1,1,4,4] b) => (float[1,2,1,1] y) {
        first = GlobalAveragePool(a)
        second = GlobalAveragePool(b)
        both = Concat<axis=1>(first, second)
        y = Conv(both, w, bias) }"""
    weights = np.float32([[1, 0], [0, 0.5]]).reshape(2, 2, 1, 1)
    source = save_text(tmp_path / "two.onnx", text, w=weights, bias=np.float32([0, 0.5]))
    rng, lines = np.random.default_rng(1), []
    for name in "ab":
        (tmp_path / name).mkdir()
    for number in range(24):
        levels = rng.integers(20, 170) + np.array([60, 0] if number % 2 else [0, 60])
        for name, level in zip("ab", levels):
            pixels = level + rng.integers(-20, 20, (8, 8))
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}/{number}.png")
        lines.append(f"a/{number}.png {levels.argmax()}\n")
    (tmp_path / "list.txt").write_text("".join(rng.permutation(lines)))
    presets, package = ["--preset", "unit", "--preset", "b=centred"], tmp_path / "two"
    first, second = (f"{name}={tmp_path / name}" for name in "ab")
    pictures = ["--calibrate", first, second, "--validate", first, second]
    tidlctl("import", source, "-o", package, *presets, *pictures)
    ctl("load", "two", package)
    for model in ([package], ["two"], [source, "--model", package], [source, *presets]):
        words = ["eval", *model, tmp_path / "list.txt"]
        assert ctl.json(*words, "--input", second)["top1"] == 1
        assert "--input b=" in ctl(*words, status=1).stderr
    score = tidlctl.json("eval", package, tmp_path / "a", "--input", second, "--against", source)
    assert score["outputs"][0]["agreement"] == 1
    for tested in (package, "two"):
        words = ["diff", source, tested, "--input", first, "--input", second]
        assert ctl.json(*words)["first_fault"] is None
        fault = ctl.json(*words, "--mean", "b=0")["first_fault"]
        assert (fault["name"], fault["cause"]) == ("b", "preprocessing")


def test_an_empty_class_is_not_taken_from_the_next_column(tidlctl, package, tmp_path):
    put(tmp_path, "bag")
    (tmp_path / "list.csv").write_text("bag.png,,3")
    assert "line 1" in tidlctl("eval", package, tmp_path / "list.csv", status=1).stderr


def test_folders_as_macos_and_file_servers_name_them(tidlctl, package, tmp_path):
    names = ["T-shirt/top", *LABELS[1:8], "Sac à main", "bottine/été"]
    (tmp_path / "labels.txt").write_text("\n".join(names), "utf-8")
    put(tmp_path / "set/T-shirt:top", "t-shirt")
    put(tmp_path / "set" / unicodedata.normalize("NFD", "SAC À MAIN"), "bag")
    put(tmp_path / "set/bottine\uf022été", "ankle-boot")
    put(tmp_path / "set/@eaDir", "coat")
    score = tidlctl.json("eval", package, tmp_path / "set", "--labels", tmp_path / "labels.txt")
    assert (score["pictures"], score["correct"]) == (3, 3)


def test_eval_and_import_count_every_format_of_picture(tidlctl, package, tmp_path):
    (tmp_path / "set/bag").mkdir(parents=True)
    for name, shown in {
        "cover.png": "bag",
        "1.bmp": "coat",
        "2.tif": "coat",
        "3.webp": "coat",
    }.items():
        Image.open(DEMO / f"samples/{shown}.png").save(tmp_path / "set/bag" / name, lossless=True)
    score = tidlctl.json("eval", package, tmp_path / "set")
    assert (score["pictures"], score["top1"]) == (4, 0.25)
    words = ["--preset", "unit", "--calibrate", tmp_path / "set", "--validate", DEMO / "samples"]
    said = tidlctl("import", SOURCE, "-o", tmp_path / "net", "--force", *words).stdout
    assert "Calibrated on 4 " in said


def test_a_flat_folder_with_many_classes(tidlctl, tmp_path):
    count = 20_000
    weights = np.zeros((count, 1, 1, 1), np.float32)
    weights[12_345] = 1
    text = f"g (float[1,1,1,1] x) => (float[1,{count},1,1] y) {{ y = Conv(x, w) }}"
    source = save_text(tmp_path / "wide.onnx", text, w=weights)
    name = "kind {:05}x".format
    (tmp_path / "labels.txt").write_text("\n".join(map(name, range(count))))
    (tmp_path / "set").mkdir()
    for index in range(12_000, 13_000):
        (tmp_path / f"set/{name(index)}_1.pgm").write_bytes(b"P5 1 1 255\n\x80")
    words = ["--preset", "none", "--labels", tmp_path / "labels.txt"]
    score = tidlctl.json("eval", source, tmp_path / "set", *words)
    assert (score["pictures"], score["correct"]) == (1000, 1)


def test_pictures_without_labels_are_compared_with_float(tidlctl, package, tmp_path):
    frames = tmp_path / "frames"
    frames.mkdir()
    for number, path in enumerate(sorted((DEMO / "samples").iterdir())):
        shutil.copy(path, frames / f"{number:04}.png")
    assert "--against" in tidlctl("eval", package, frames, status=1).stderr
    for words in ([package, "--against", SOURCE], [SOURCE, "--model", package]):
        (output,) = tidlctl.json("eval", *words, frames)["outputs"]
        assert (output["answers"], output["same"]) == (10, 10)
        assert output["confidence"] == pytest.approx(output["reference_confidence"], abs=0.02)
    (output,) = tidlctl.json("eval", package, frames, "--against", SOURCE, "--mean", 255)["outputs"]
    assert output["same"] < 8


@pytest.mark.parametrize("shape", [(1, 2, 8, 8), (1, 2, 64)])
@pytest.mark.parametrize("is_whole", [True, False])
def test_the_source_takes_the_packages_size_and_cut(tidlctl, tmp_path, shape, is_whole):
    net, kernel = Net(shape=shape), [3] * (len(shape) - 2)
    middle = net.Sigmoid(net.Conv("x", net.random(5, 2, *kernel)))
    last = net.Conv(middle, net.random(4, 5, *kernel))
    source, package, frames = tmp_path / "net.onnx", tmp_path / "net", tmp_path / "frames.y"
    onnx.save(net.model(last if is_whole else net.Tan(last)), source)
    net.rng.integers(0, 256, (20, 2, 64), np.uint8).tofile(frames)
    flags = ["--preset", "centred", "--decode", "values", "--outputs", middle]
    tidlctl("import", source, "-o", package, "--calibrate", frames, *flags)
    (output,) = tidlctl.json("eval", package, frames)["outputs"]
    assert output["name"] == middle and 0 < output["error"] < 0.05


@pytest.fixture
def detector(tmp_path):
    """Reads 64 rows of YOLOv8's form off a picture, so that each picture can say any boxes."""
    text = """g (float[1,1,7,64] x) => (float[1,7,64] y) {
        z = Conv(x, w)
        rows = Reshape(z, shape)
        y = Mul(rows, units) }"""
    units = np.float32([64, 7, 64, 7, 1, 1, 1]).reshape(1, 7, 1)
    one = np.ones((1, 1, 1, 1), np.float32)
    source = save_text(
        tmp_path / "boxes.onnx", text, w=one, shape=np.int64([1, 7, 64]), units=units
    )
    return [source, "--preset", "unit", "--decode", "yolov8"]


# Other rows of YOLO's labels for the same box.
ROWS = {
    "polygon": lambda x, y, w, h: [x - w / 2, y, x, y - h / 2, x + w / 2, y, x, y + h / 2],
    "points": lambda x, y, w, h: [x, y, w, h, x - w / 4, y - h / 3, x + w / 4, y + h / 3, 0, 0],
    "occluded points": lambda x, y, w, h: [x, y, w, h, *[x - w / 4, y, 1, x + w / 4, y, 1] * 3],
    "visible points": lambda x, y, w, h: [x, y, w, h, x - w / 4, y, 2, 0, 0, 0],
    "confidence": lambda x, y, w, h: [x, y, w, h, 0.9],
}


def test_map_is_that_of_pycocotools(tidlctl, detector, tmp_path):
    rng = np.random.default_rng(1)
    for folder in ("images", "labels"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    images, annotations = [], []
    for number in range(12):
        rows = np.concatenate(
            [rng.integers(60, 196, (2, 64)), rng.integers(20, 100, (2, 64)), np.zeros((3, 64))]
        )
        kinds = rng.integers(0, 3, 64)
        rows[4 + kinds, np.arange(64)] = rng.integers(0, 256, 64)
        Image.fromarray(rows.astype(np.uint8)).save(tmp_path / f"set/images/{number}.png")
        images.append({"id": number + 5, "file_name": f"{number}.png", "width": 64, "height": 7})
        lines = []
        for column in range(number):
            x, y, w, h = rows[:4, column] / 255 * rng.uniform(0.95, 1.05, 4)
            box = [(x - w / 2) * 64, (y - h / 2) * 7, w * 64, h * 7]
            annotations.append(
                {"id": len(annotations) + 1, "image_id": number + 5, "bbox": box, "area": 1}
                | {"category_id": 10 * int(kinds[column]) + 1, "iscrowd": int(column == 7)}
            )
            lines.append(f"{kinds[column]} {x} {y} {w} {h}\r\n")
        if lines:
            (tmp_path / f"set/labels/{number}.txt").write_text("".join(lines))
    categories = [{"id": 10 * kind + 1, "name": f"kind{kind}"} for kind in range(3)]
    truth, found = tmp_path / "truth.json", tmp_path / "found.json"

    def both():
        truth.write_text(
            json.dumps({"images": images, "annotations": annotations, "categories": categories})
        )
        words = [tmp_path / "set/images", "--truth", truth, "--save-boxes", found]
        score = tidlctl.json("eval", *detector, *words)
        coco = COCO(truth)
        theirs = COCOeval(coco, coco.loadRes(str(found)), "bbox")
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
        assert [score["map"], score["map50"]] == pytest.approx(theirs.stats[:2], abs=1e-6)
        assert 0.02 < score["map"] < score["map50"] < 0.9
        return score

    with_crowds = both()
    for annotation in annotations:
        annotation["iscrowd"] = 0
    plain = both()
    assert plain["objects"] == with_crowds["objects"] + 4
    assert tidlctl.json("eval", *detector, tmp_path / "set")["map"] == pytest.approx(plain["map"])
    boxes = {path: np.loadtxt(path, ndmin=2) for path in (tmp_path / "set/labels").iterdir()}
    for rewrite in ROWS.values():
        for path, rows in boxes.items():
            np.savetxt(path, [[row[0], *rewrite(*row[1:])] for row in rows])
        score = tidlctl.json("eval", *detector, tmp_path / "set")
        assert score["map"] == pytest.approx(plain["map"]), rewrite
    for number, annotation in enumerate(annotations):
        annotation["iscrowd"] = "1" if number < 5 else "false"
        annotation["image_id"] *= 1.0
    categories.append({"id": "0", "name": "a parent of all, as Roboflow writes"})
    (tmp_path / "names.txt").write_text("kind0\nkind1\nkind2")
    truth.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    words = [tmp_path / "set/images", "--truth", truth, "--labels", tmp_path / "names.txt"]
    score = tidlctl.json("eval", *detector, *words)
    assert score["objects"] == plain["objects"] - 5
    for line in ("0 10 20 30 40", "0 0.5 0.5 -0.2 0.2", "0 0,5 0,5 0,25 0,25", "0 0,1 0,1 0,1 0,1"):
        (tmp_path / "set/labels/3.txt").write_text(line)
        refusal = tidlctl("eval", *detector, tmp_path / "set", status=1).stderr
        assert "3.txt: line 1" in refusal and "fractions" in refusal
    whole = {"images": images, "annotations": annotations, "categories": categories}
    for key in ("images", "categories"):
        truth.write_text(json.dumps(whole | {key: whole[key] * 2}))
        words = [tmp_path / "set/images", "--truth", truth]
        assert f'two of "{key}"' in tidlctl("eval", *detector, *words, status=1).stderr


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_miou_counts_each_labelled_pixel(tidlctl, tmp_path, mode):
    text = "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Conv(x, w) }"
    source = save_text(tmp_path / "net.onnx", text, w=np.eye(3, dtype=np.float32)[..., None, None])
    rng = np.random.default_rng(1)
    found = rng.integers(0, 3, (8, 8)).repeat(2, 0).repeat(2, 1)
    truth = np.where(rng.random((16, 16)) < 0.7, found, rng.choice([0, 1, 2, 255], (16, 16)))
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    Image.fromarray(np.eye(3, dtype=np.uint8)[found] * 200).save(tmp_path / "images/a.ppm")
    mask = Image.fromarray(truth.astype(np.uint8))
    if mode == "P":
        mask.putpalette(rng.bytes(768))
    mask.convert(mode).save(tmp_path / "masks/a.png")
    score = tidlctl.json("eval", source, tmp_path, "--preset", "none", "--decode", "mask")
    seen = truth != 255
    wanted = [
        ((truth == k) & (found == k)).sum() / (((truth == k) | (found == k)) & seen).sum()
        for k in range(3)
    ]
    assert [row["iou"] for row in score["classes"]] == pytest.approx(wanted)
    assert (score["pictures"], score["miou"]) == (1, pytest.approx(np.mean(wanted)))


@pytest.mark.heavy
def test_the_default_range_costs_tis_classifier_no_accuracy(tidlctl, ctl, data):
    config = data / "tidl/test/testvecs/config/infer/tidl_config_j11_v2.txt"
    listing = data / "labelled/imagenet/score.txt"
    ctl("load", "m", config)
    served = ctl.json("eval", "m", listing)["top1"]
    assert served == pytest.approx(0.684, abs=0.01)
    assert tidlctl.json("eval", config, listing)["top1"] == served
    assert tidlctl.json("eval", config, listing, "--range", "stored")["top1"] < served - 0.03
