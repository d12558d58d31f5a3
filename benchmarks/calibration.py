"""How much of the second test's limits real runs use: `python -m benchmarks.calibration CFG WEIGHTS X.npy`.

Needs the extras torch, onnxruntime and ncnn. Above 1 fails; the last rows are mistakes, and should.
"""

import io
import struct
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import ncnn
import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16

from conformance.arrays import Array
from conformance.bounds import Expected
from conformance.bounds.profile import parse_profile
from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.graph import heads_of, to_graph
from conformance.frameworks.darknet.weights import read_weights
from conformance.graph.expectations import expectations
from conformance.judge.second_test import excess
from conformance.spec import Call
from conformance.spec.port import Outcome
from tests.ports.torch_detector import FORMS, MISTAKES, Detector

_HALF_WEIGHTS = 0x01306B47  # ncnn's tag


def share(actual: Array, expected: Expected) -> float:
    return excess(actual, expected, expected.typical_radius()).ratio


def by_ncnn(x: Array, weights: Array, tile: int, half: bool) -> Array:
    net = ncnn.Net()
    net.opt.use_winograd_convolution = bool(tile)
    for one in (2, 4, 6):
        setattr(net.opt, f"use_winograd{one}3_convolution", one == tile)
    layer = f"Convolution c 1 1 x y 0={len(weights)} 1=3 4=1 6={weights.size}"
    with tempfile.TemporaryDirectory() as folder:
        param, model = Path(folder, "c.param"), Path(folder, "c.bin")
        param.write_text(f"7767517\n2 2\nInput x 0 1 x\n{layer}\n")
        model.write_bytes(
            struct.pack("<I", _HALF_WEIGHTS * half) + weights.astype("f2" if half else "f4").tobytes()
        )
        net.load_param(str(param))
        net.load_model(str(model))
    with net.create_extractor() as extractor:
        extractor.input("x", ncnn.Mat(x[0]).clone())
        return np.array(extractor.extract("y")[1])[None]


def convolutions(x: Array, weights: Array) -> Iterator[tuple[str, str, Array]]:
    tensors = torch.tensor(x), torch.tensor(weights)
    for name in ("float16", "bfloat16"):
        narrow = (one.to(getattr(torch, name)) for one in tensors)
        yield "torch", name, torch.conv2d(*narrow, padding=1).float().numpy()
    if torch.backends.nnpack.is_available():
        yield "NNPACK", "winograd", torch._nnpack_spatial_convolution(*tensors, None, 1).numpy()
    for tile in (2, 4, 6):
        yield "ncnn", f"winograd{tile}", by_ncnn(x, weights, tile, half=False)
    yield "ncnn, weights stored in half", "float16", by_ncnn(x, weights, 0, half=True)
    yield "ncnn, weights stored in half", "float16+winograd", by_ncnn(x, weights, 6, half=True)


def single_layers() -> Iterator[tuple[str, str, float]]:
    random = np.random.default_rng(0)
    for channels in (16, 64, 512):
        x, weights = (
            random.standard_normal(shape, "f") for shape in ((1, channels, 26, 26), (32, channels, 3, 3))
        )
        for data, kernels in (
            (x, weights),
            (x.clip(0), weights),
            (x * 0 + 0.3, weights),
            (x * 0 + 0.3, weights * 0 + 0.07),
        ):
            call = Call(
                "convolutional", (data, kernels, np.zeros(32, "f")), {"padding": 1, "activation": "linear"}
            )
            for name, profile, y in convolutions(data, kernels):
                yield (
                    f"one convolution: {name}",
                    profile,
                    share(y, call.expect(parse_profile(profile))["output"]),
                )


def by_onnxruntime(model: Detector, x: Array) -> dict[int, Array]:
    indices = [layer.index for layer in heads_of(model.network)]
    model.register_forward_hook(lambda _, __, outputs: tuple(outputs[index] for index in indices))
    file = io.BytesIO()
    torch.onnx.export(model, (torch.tensor(x),), file, dynamo=False, input_names=["x"])
    half = convert_float_to_float16(onnx.load_from_string(file.getvalue()), keep_io_types=True)
    outputs = onnxruntime.InferenceSession(half.SerializeToString()).run(None, {"x": x})
    return dict(zip(indices, outputs, strict=True))


def heads(cfg: Path, weights: Path, photo: Array) -> Iterator[tuple[str, str, float]]:
    network = read_network(cfg)
    for x in (photo, photo * 0 + 0.5, np.random.default_rng(0).random(photo.shape, "f")):
        for name in ("float32", "float16", "bfloat16"):
            kinds = [(form, "") for form in FORMS] + [("folded", one) for one in MISTAKES if x is photo]
            runs = {
                (mistake and f"mistake: {mistake}") or f"torch, {form}": [
                    y.float().numpy()
                    for y in Detector(cfg, weights, getattr(torch, name), form, mistake)(torch.tensor(x))
                ]
                for form, mistake in kinds
            }
            if name == "float16":
                runs["ONNX Runtime, converted"] = by_onnxruntime(Detector(cfg, weights, form="folded"), x)
            shown = {str(head.index): runs["torch, folded"][head.index] for head in heads_of(network)}
            profile = parse_profile(name).without_overflow()
            graph = to_graph(network, read_weights(weights, network), x)
            found = [one for node in expectations(graph, Outcome("ran", shown), profile) for one in node()]
            for run, outputs in runs.items():
                yield (
                    f"heads alone: {run}",
                    name,
                    max(share(outputs[int(one.output)], one.expected) for one in found),
                )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(3)
    cfg, weights, input = map(Path, sys.argv[1:])
    largest: dict[tuple[str, str], float] = {}
    for run, profile, used in (*single_layers(), *heads(cfg, weights, np.load(input))):
        largest[run, profile] = max(largest.get((run, profile), 0), used)
    print("| run | profile | share of the limit |\n|---|---|--:|")
    for (run, profile), used in sorted(largest.items(), key=lambda item: "mistake" in item[0][0]):
        print(f"| {run} | {profile} | {used:.2f} |")
