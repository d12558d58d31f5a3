"""`python -m benchmarks.hub FOLDER`: real models on ONNX Runtime and OpenVINO, as they are and with mistakes.

It judges each NAME.onnx in the folder on NAME.npz. With `--export` it first exports five models there: four
from the Hugging Face hub, which takes `transformers`, and Yolo-Fastest from ../shared/data, with its photo.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from conformance.arrays import Subset
from conformance.frameworks.onnx.model import read_model
from conformance.frameworks.onnx.running import Runtime
from conformance.jobs.onnx_model.claims import claim_of
from conformance.jobs.onnx_model.plan import OnnxPlan
from conformance.jobs.onnx_model.ports import Trial
from conformance.jobs.onnx_model.run import opened, prepared

sys.path.append(str(Path(__file__).parents[1] / "tests"))
FACTOR = 1.001
YOLO = Path(__file__).resolve().parents[2] / "shared" / "data" / "yolo-fastest"
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RATE = 16_000
HUB = {
    "resnet50": "microsoft/resnet-50",
    "dinov2-small": "facebook/dinov2-small",
    "whisper-tiny-encoder": "openai/whisper-tiny",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}


def photo() -> np.ndarray:
    return np.load(YOLO / "dog_320_rgb_chw_uint8.npy").reshape(1, 3, 320, 320) / np.float32(255)


def from_hub(name: str) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    import transformers

    loader = transformers.AutoModelForImageClassification if name == "resnet50" else transformers.AutoModel
    model = loader.from_pretrained(HUB[name])
    if name == "minilm":
        tokenizer = transformers.AutoTokenizer.from_pretrained(HUB[name])
        inputs = tokenizer(["A dog sits beside a bicycle.", "Is it?"], padding=True, return_tensors="pt")
    elif name == "whisper-tiny-encoder":
        chirp = np.sin(2 * np.pi * 50 * (np.arange(30 * RATE) / RATE) ** 2)
        sound = 0.3 * chirp + 0.01 * np.random.default_rng(0).standard_normal(chirp.size)
        features = transformers.AutoFeatureExtractor.from_pretrained(HUB[name])
        model, inputs = model.encoder, features(sound, sampling_rate=RATE, return_tensors="pt")
    else:
        pixels = torch.nn.functional.interpolate(torch.tensor(photo()), 224, mode="area")
        mean, deviation = torch.tensor(IMAGENET).view(2, 3, 1, 1)
        inputs = {"pixel_values": (pixels - mean) / deviation}

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
            return self.model(**dict(zip(inputs, tensors, strict=True)))[0]

    return Positional(), dict(inputs)


def yolo_fastest() -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    """With its boxes decoded."""
    from ports.torch_boxes import Decoder

    files = (YOLO / f"yolo-fastest-1.1.{suffix}" for suffix in ("cfg", "weights"))
    return Decoder(*files), {"images": torch.tensor(photo())}


def export(name: str, folder: Path) -> None:
    model, inputs = from_hub(name) if name in HUB else yolo_fastest()
    path, tensors = folder / f"{name}.onnx", tuple(inputs.values())
    with warnings.catch_warnings(action="ignore"):  # of tracing, and of this exporter's age
        torch.onnx.export(
            model.eval(), tensors, path, input_names=list(inputs), opset_version=17, dynamo=False
        )
    np.savez(path.with_suffix(".npz"), **{key: x.numpy() for key, x in inputs.items()})


def planted(trial: Trial, runtime: Runtime) -> tuple[set[str], set[str]]:
    """The tensors that are scaled, one of each type of node, and those that the judge then names."""
    model, proto = trial.model, onnx.load(trial.model.path)
    by_type: dict[str, list[onnx.NodeProto]] = {}
    for node in proto.graph.node:
        if model.types[node.output[0]] == onnx.TensorProto.FLOAT and node.output[0] not in model.static:
            by_type.setdefault(node.op_type, []).append(node)
    # Those that may only make a mask are left out, since scaling its zeros changes nothing.
    chosen = [
        nodes[len(nodes) // 2] for op, nodes in by_type.items() if op not in ("Where", "Cast", "Expand")
    ]
    names = [node.output[0] for node in chosen]
    for node, name in zip(chosen, names, strict=True):
        node.output[0] = f"{name} unscaled"
        proto.graph.node.append(onnx.helper.make_node("Mul", [node.output[0], "factor"], [name]))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(FACTOR, np.float32), "factor"))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(proto, path := Path(folder, "planted.onnx"))
        shown = runtime.exposed(read_model(path), trial.inputs).outputs
    rows = trial.of_dump(runtime.port, Subset(shown, shown.keys() & model.producers.keys())).rows
    return set(names), {row.output for row in rows if row.is_failure}


def row(path: Path, backend: str) -> str:
    plan = OnnxPlan(path, [path.with_suffix(".npz")])
    with prepared(plan) as ((trial,), _, _), opened(plan, backend) as runtime:
        judged = trial.of_runtime(runtime)
        scaled, named = planted(trial, runtime)
    undecided = sum(row.unspecified + row.vacuous for row in judged.rows) / sum(
        row.elements for row in judged.rows
    )
    verdict = claim_of(plan, [judged], []).verdict
    found = f"{len(named & scaled)} of {len(scaled)} | {', '.join(named - scaled) or 'none'}"
    return f"| {path.stem} | {len(judged.graph.nodes)} | {backend} | {verdict} | {undecided:.3%} | {found} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hub", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--export", action="store_true")
    arguments = parser.parse_args()
    if arguments.export and not YOLO.is_dir():
        parser.error(f"--export needs Yolo-Fastest and its photo in {YOLO}")
    for name in (*HUB, "yolo-fastest") if arguments.export else ():
        arguments.folder.mkdir(parents=True, exist_ok=True)
        export(name, arguments.folder)
    print(
        "| model | nodes | runtime | verdict | undecided | mistakes named | other nodes named |\n"
        + "|---" * 7
        + "|"
    )
    for inputs in sorted(arguments.folder.glob("*.npz")):
        for backend in ("onnxruntime", "openvino"):
            print(row(inputs.with_suffix(".onnx"), backend), flush=True)


if __name__ == "__main__":
    main()
