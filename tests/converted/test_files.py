"""Converted files and torch modules, as users hold them."""

import json
from pathlib import Path

import numpy as np
import pytest

from conformance.errors import InputError
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.weights import read_weights
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from ports.torch_boxes import CONVENTIONS, Decoder, joined  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


def failing(results):
    return {row.output for row in results.rows if row.is_failure}


class ChannelsLast(torch.nn.Sequential):
    def forward(self, x):
        return self[0](x.permute(0, 3, 1, 2))


@pytest.fixture
def export(detector, tmp_path):
    def run(convention="corners and scores", *, nhwc=False, batch=1, **options):
        module, x = Decoder(*detector.files, convention, **options), torch.tensor(detector.x.repeat(batch, 0))
        module, x = (ChannelsLast(module), x.permute(0, 2, 3, 1)) if nhwc else (module, x)
        torch.onnx.export(
            module, x, tmp_path / "port.onnx", dynamo=False, opset_version=17, input_names=["x"]
        )
        return tmp_path / "port.onnx"

    return run


def test_an_onnx_file_on_a_folder_of_photos(cli, detector, export, tmp_path):
    path = export(nhwc=True, batch=2)
    onnx.save(
        onnx.load(path),
        path,
        save_as_external_data=True,
        location="port.data",
        size_threshold=64,
        convert_attribute=True,
    )
    (detector.photos / "labels.txt").write_text("no image")
    ran = cli("model", *detector.files, "--against", path, "--input", detector.photos, "--out", "out")
    (detector.photos / "labels.txt").unlink()
    assert ran.returncode == 0 and "corners in shares of the input" in ran.stdout, ran.stdout + ran.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    found = results["detections"]
    assert found["reference"] == found["port"] == found["matched"] > 0 and found["inputs"] == 3
    assert 0 < found["max_score_change"] < 1e-5
    assert all(row["tensor"] for row in results["rows"])
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<figure") == 3 and 'class="box-port"' in page and 'id="matches"' in page
    (tmp_path / "port.data").unlink()
    with pytest.raises(InputError, match=r"port\.data"):
        detector.check(path)


def test_two_mistakes_in_a_float16_export_are_both_named(detector, export):
    path = export(
        lambda heads: (
            2 * torch.cat([one.flatten(1, 3) for one in joined(heads, "pixels")], 1),
            torch.cat([one["scores"].flatten(1, 3) for one in heads], 1),
        ),
        dtype=torch.float16,
        form="folded",
        mistake="bilinear upsample",
    )
    results = detector.check(path)
    assert failing(results) == {"14", "12.centres", "12.sizes", "18.centres", "18.sizes"}
    assert results.participants[0].profile.name == "float16" and "Resize" in results.opening[1]


def test_a_file_of_another_shape_or_model_gets_one_line(detector, export, tmp_path):
    path = export()
    with pytest.raises(
        InputError, match="takes an input of 3x32x32, and the cfg one of 3x64x64; give --size 32x32"
    ):
        detector.check(path, size=(64, 64))
    (tmp_path / "other.cfg").write_text(
        "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=5\n"
    )
    with pytest.raises(InputError, match="not a conversion of this cfg"):
        run_model(ModelPlan(tmp_path / "other.cfg", dumps=[path]))


def test_an_output_that_is_not_explained_is_no_green(detector, export):
    results = detector.check(
        export(lambda heads: (*joined(heads, "raw"), heads[0]["raw"].sum((1, 2)).repeat(1, 3, 3)))
    )
    assert results.verdict == "inconclusive" and "is no layer, nor boxes" in results.claims[0].sentence


def test_a_file_that_loses_a_head_is_no_green(detector, export):
    assert failing(detector.check(export(lambda heads: CONVENTIONS["centres in pixels"](heads[1:])))) == {
        "12.kept"
    }
    raw = export(lambda heads: heads[0]["raw"])
    assert detector.check(raw).verdict == "inconclusive" and detector.check(raw, layers="0-11").conforms


@pytest.mark.parametrize("name", ["output.npy", "output.bin"])
def test_a_single_tensors_file_is_a_port(detector, tmp_path, name):
    output = Decoder(*detector.files)(torch.tensor(detector.x)).numpy()
    np.save(tmp_path / "output.npy", output)
    output.tofile(tmp_path / "output.bin")
    assert detector.check(tmp_path / name).conforms


def test_raw_files_of_another_type_blame_no_layer(detector, tmp_path):
    heads = Decoder(*detector.files, lambda heads: joined(heads, "raw"))(torch.tensor(detector.x))
    for index, head in enumerate(heads):
        head.half().numpy().tofile(tmp_path / f"{index}.bin")
    with pytest.raises(InputError, match="Raw files are read as float32"):
        detector.check(tmp_path)


@pytest.mark.parametrize(
    ("name", "remedy"), [("m.pt", "returns the module"), ("m.Engine", "run it yourself")]
)
def test_a_model_that_is_not_run_gets_its_way_in(detector, tmp_path, name, remedy):
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=remedy):
        detector.check(tmp_path / name)


def test_a_bug_that_shows_only_as_shipped_fails(detector, export, monkeypatch):
    from conformance.frameworks.onnx.running import Runtime
    from conformance.spec import Outcome

    def shipped(*arguments, right=Runtime.shipped):
        return Outcome(
            "ran", {name: one * np.float32(1.001) for name, one in right(*arguments).outputs.items()}
        )

    monkeypatch.setattr(Runtime, "shipped", shipped)
    results = detector.check(export(lambda heads: tuple(joined(heads, "raw"))))
    assert failing(results) == {"11", "17"}
    assert all("as shipped" in row.diagnosis for row in results.rows if row.is_failure)


def test_a_quantised_file_is_ranked_and_held_only_to_an_agreement(detector, export, tmp_path):
    from onnxruntime import quantization

    class Photos(quantization.CalibrationDataReader):
        feeds = iter([{"x": detector.x}])

        def get_next(self):
            return next(self.feeds, None)

    raw = export(lambda heads: tuple(joined(heads, "raw")), form="folded", mistake="zero-padded maxpool")
    quantization.quantize_static(raw, path := tmp_path / "int8.onnx", Photos(), per_channel=True)
    results = detector.check(path)
    assert results.verdict == "inconclusive" and "--min-agreement" in results.claims[0].sentence
    errors = {row.output: row.max_rel_error for row in results.rows}
    assert f"most error are {max(errors, key=errors.get)} (" in results.opening[0] and errors["0"] < 0.1
    agreement = results.detections[0].counts.agreement
    assert detector.check(path, min_agreement=agreement).conforms
    assert detector.check(path, min_agreement=agreement + 0.01).verdict == "fails"


def test_a_torch_module_is_captured_and_gets_the_cfg_by_its_name(detector, port):
    source = port(f"""
        sys.path.append({str(Path(__file__).parents[1])!r})
        from ports.torch_boxes import Decoder
        from pathlib import Path
        def run_network(cfg, weights):
            assert Path(cfg).name == "small.cfg"
            return Decoder(Path(cfg), Path(weights), "suppressed", mistake="zero-padded maxpool")
    """)
    results = detector.check(backends=[str(source)], input=detector.photos)
    assert failing(results) == {"6", "8"} and "max_pool2d" in results.opening[0]
    assert {row.cause for row in results.rows if row.is_failure} == {"pool-zero-pad"}
    assert {row.status for row in results.rows if row.op == "yolo_boxes"} == {"pass"}


NCNN_CFG = """[net]\nwidth=16\nheight=16\nchannels=3
[convolutional]\nfilters=8\nsize=3\nstride=2\npad=1\nactivation=leaky
[convolutional]\nfilters=7\nsize=1\nactivation=linear
[yolo]\nanchors=3,5\nnum=1\nclasses=2
"""
NCNN_LAYERS = [
    "Input data 0 1 data 0=16 1=16 2=3",
    "Convolution a 1 1 data a 0=8 1=3 3=2 4=1 5=1 6=216",
    "ReLU b 1 1 a b 0=0.1",
    "Convolution c 1 1 b c 0=7 1=1 5=1 6=56",
    "Yolov3DetectionOutput d 1 1 c d 0=2 1=1 2=0.25 -23304=2,3.0,5.0 -23305=1,0.0 -23306=1,2.0",
]


def test_an_ncnn_model(tmp_path):
    pytest.importorskip("ncnn")
    (cfg := tmp_path / "net.cfg").write_text(NCNN_CFG)
    run_model(ModelPlan(cfg, save_inputs=tmp_path))
    param = tmp_path / "net.param"

    def check(lines):
        param.write_text("\r\n".join(["7767517", f"{len(lines)} {len(lines)}", *lines, ""]), newline="")
        return run_model(ModelPlan(cfg, dumps=[param]))

    with pytest.raises(InputError, match=r"its weights, net\.bin, are not beside it"):
        check(NCNN_LAYERS)
    layers = read_weights(tmp_path / "model.weights", read_network(cfg))[:2]
    parts = [part for one in layers for part in ([0], one["weights"].ravel(), one["biases"])]
    np.concatenate(parts).astype("f").tofile(tmp_path / "net.bin")
    assert check(NCNN_LAYERS[:4]).conforms
    results = check([line.replace("0=0.1", "0=0.01") for line in NCNN_LAYERS])
    # Its own detection layer has a wrong score, in the versions up to this one.
    assert {"0"} <= failing(results) <= {"0", "2.scores"} and results.rows[0].tensor == "b"
    assert {row.status for row in results.rows if row.output in ("2.centres", "2.sizes")} == {"pass"}


def test_the_trained_model_in_float16_with_its_pools_swapped(shared_data, tmp_path):
    from ports.torch_detector import Detector

    class Raw(Detector):
        def route(self, *sources, **options):
            is_swapped = len(sources) == 4 and self.mistake == "swapped"
            return super().route(*(sources[1::-1] + sources[2:] if is_swapped else sources), **options)

        def forward(self, x):
            layers = super().forward(x)
            return layers[120], layers[129]

    files = [shared_data / f"yolo-fastest/yolo-fastest-1.1.{suffix}" for suffix in ("cfg", "weights")]
    x = np.load(shared_data / "yolo-fastest/dog_320_rgb_chw_uint8.npy").reshape(1, 3, 320, 320)[
        ..., 1::2, 1::2
    ]
    np.save(tmp_path / "dog.npy", x / np.float32(255))

    def check(dtype, mistake=""):
        module = Raw(*files, dtype, "folded", mistake)
        torch.onnx.export(
            module, torch.zeros(x.shape), tmp_path / "port.onnx", dynamo=False, opset_version=17
        )
        return run_model(
            ModelPlan(*files, tmp_path / "dog.npy", size=(160, 160), dumps=[tmp_path / "port.onnx"])
        )

    for results in map(check, (torch.float32, torch.float16)):
        assert results.conforms and len(results.rows) == 129 and results.detections[0].counts.matched > 1
    assert failing(check(torch.float16, "swapped")) == {"114"}
