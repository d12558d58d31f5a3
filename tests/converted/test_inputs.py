"""Many inputs, other ways of preparing them, and the detections over them."""

import numpy as np
import pytest
from PIL import Image

from conformance import reference
from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network
from conformance.frameworks.darknet.boxes.heads import Decoded, decodable_heads
from conformance.frameworks.darknet.detections import detect, suppression_of
from conformance.jobs.model.inputs import input_files
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model
from conformance.judge.detections import MOST_PICTURES, Agreement, Detections, compare_detections


def planes(image):
    return np.asarray(image, "f").transpose(2, 0, 1)[None] / np.float32(255)


def by_opencv(photo):
    return planes(pytest.importorskip("cv2").resize(np.asarray(photo), (32, 32))[..., ::-1])


PREPARATIONS = {
    "letterboxed, not stretched": lambda photo, x: reference(
        "letterbox_image", planes(photo), height=32, width=32
    ),
    "not divided by 255": lambda photo, x: x * 255,
    "in the order BGR": lambda photo, x: x[:, ::-1],
    "Pillow's bicubic resize": lambda photo, x: planes(photo.resize((32, 32))),
    "centres), not darknet's bilinear with aligned corners and in the order BGR": lambda photo, x: by_opencv(
        photo
    ),
}


@pytest.fixture
def made_of(detector, tmp_path):
    def run(x, layers=None):
        np.save(tmp_path / "x.npy", x)
        run_model(ModelPlan(*detector.files, tmp_path / "x.npy", save=tmp_path / "all.npz"))
        np.savez(
            tmp_path / "port.npz",
            **{key: one for key, one in np.load(tmp_path / "all.npz").items() if not layers or key in layers},
        )
        return detector.check(tmp_path / "port.npz")

    return run


@pytest.mark.parametrize("words", PREPARATIONS)
def test_another_preparation_is_named_and_no_layer_is_blamed(detector, made_of, words):
    results = made_of(PREPARATIONS[words](Image.open(detector.photo), detector.x))
    (row,) = (row for row in results.rows if row.is_failure)
    assert row.output == "input" and words in row.diagnosis and words in results.opening[0]
    assert results.verdict == "fails" and not any("wrong layer" in line for line in results.opening)


def test_so_it_is_from_the_heads_alone(detector, made_of):
    assert "not divided by 255" in made_of(detector.x * 255, ("12", "18")).opening[0]


def test_another_image_is_no_preparation(detector, made_of):
    assert "first wrong layer is layer 0" in made_of(detector.input_of(detector.photos / "1.png")).opening[0]


def test_each_input_is_checked(detector, port, tmp_path):
    source = port("""
        def route(*sources):
            return np.concatenate(sources, 1) * np.float32(2 if abs(sources[0]).max() > 100 else 1)
    """)
    np.save(tmp_path / "bright.npy", detector.x * 1000)
    results = detector.check(
        backends=[str(source)], input=[detector.photo, tmp_path / "bright.npy", detector.photo], layers="7"
    )
    (row,) = results.rows
    assert row.status == "fail" and "bright.npy" in row.rerun and "0.png" not in row.rerun
    assert any("first input on which it fails is bright.npy" in line for line in results.opening)


def test_a_folder_gives_its_images_in_order(tmp_path):
    with pytest.raises(InputError, match="holds no image"):
        input_files([tmp_path])
    for name in ("b10.JPG", "b9.png", "._b9.png", "b9.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in input_files([tmp_path])] == ["b9.png", "b10.JPG"]


def test_a_small_error_is_said_to_leave_the_detections(detector, tmp_path):
    run_model(ModelPlan(*detector.files, detector.photo, save=tmp_path / "right.npz"))
    layers = dict(np.load(tmp_path / "right.npz"))
    np.savez(tmp_path / "port.npz", **layers | {"2": layers["2"] * np.float32(1.0001)})
    results = detector.check(tmp_path / "port.npz", min_agreement=0.5)
    assert results.verdict == "fails" and any("but the detections agree" in line for line in results.opening)


def found(*rows):
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4].astype(int), table[:, 5])


def test_detections_match_once_by_class_and_overlap():
    ours = found((0.5, 0.5, 0.2, 0.2, 0, 0.9), (0.1, 0.1, 0.1, 0.1, 1, 0.5))
    theirs = found((0.51, 0.5, 0.2, 0.2, 0, 0.8), (0.53, 0.5, 0.2, 0.2, 0, 0.9), (0.1, 0.1, 0.1, 0.1, 2, 0.5))
    counts = compare_detections("", (100, 50), ours, theirs).counts
    assert (counts.matched, counts.lost, counts.new, counts.agreement) == (1, 1, 2, 1 / 3)
    assert (counts.max_score_change, counts.max_position_change) == pytest.approx((0.1, 1))


def test_only_the_worst_pictures_are_kept():
    agreement, box = Agreement("port"), (0.5, 0.5, 0.2, 0.2, 0, 0.9)
    for count in [*range(60), 3]:
        agreement = agreement.adding(compare_detections(str(count), (1, 1), found(*[box] * count), found()))
    assert agreement.images == 61 and [one.name for one in agreement.worst] == [
        str(59 - at) for at in range(MOST_PICTURES)
    ]


HEADS = {
    "yolo": "filters=14\n[yolo]\nscale_x_y=1.2\nnms_kind=greedynms",
    "new_coords": "filters=14\n[yolo]\nnew_coords=1\nscale_x_y=2\nnms_kind=diounms\nbeta_nms=1",
    "Gaussian_yolo": "filters=22\n[Gaussian_yolo]\nscale_x_y=1.2",
    "region": "filters=14\n[region]\nsoftmax=1",
}


@pytest.mark.parametrize("kind", HEADS)
def test_a_heads_output_gives_the_detections_of_darknets_own_steps(kind):
    text = f"[net]\nwidth=6\nheight=4\nchannels=1\n[convolutional]\n{HEADS[kind]}\n"
    text += "classes=2\nnum=2\nanchors=2,3,3,2\n"
    (head,) = decodable_heads(parse_network(text, "alexeyab"))
    x = np.random.default_rng(0).uniform(0, 1, (1, *head.layer.shape)).astype("f")
    table = Decoded.of([head], {head.source: head.input(head.output(x))})
    boxes, _, scores = reference(head.node.op, x, **head.node.options | {"thresh": 0.25})
    options = {key: one for key, one in head.layer.decoding.items() if "nms" in key}
    kept = reference("nms_sort", boxes, scores, **options)
    ours = detect(table.boxes[0], table.scores[0], suppression_of([head]))
    np.testing.assert_allclose(np.sort(ours.scores), np.sort(kept[kept > 0]), rtol=1e-5)
