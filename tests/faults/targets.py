"""For each reader: make one damaged input in a folder, read it, and put what was read to use."""

import io
import json
import math
import typing
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np
import safetensors.numpy
from faults.mutations import changed_bytes, changed_cfg, changed_npy, changed_npz, changed_tree, odd_value
from PIL import Image

from conformance.errors import InputError
from conformance.frameworks.darknet import parse_network, read_network
from conformance.frameworks.darknet.cfg.forks import FORKS
from conformance.frameworks.darknet.cfg.listing import network_json, network_table
from conformance.frameworks.darknet.graph import check_runnable, to_graph
from conformance.frameworks.darknet.inputs.seeded_weights import seeded_input, seeded_weights
from conformance.frameworks.darknet.weights import read_weights, weights_bytes
from conformance.frameworks.float16.caffe_messages import message
from conformance.jobs.audit.summary import audit_text
from conformance.jobs.audit.weights import audit_weights
from conformance.jobs.exchange.check import _outcome, _stored
from conformance.jobs.exchange.export import export_cases
from conformance.jobs.exchange.manifest import MANIFEST, read_manifest
from conformance.jobs.model.dumps import open_dump
from conformance.jobs.model.inputs import read_input
from conformance.jobs.model.judging import judge_run
from conformance.jobs.run.comparisons import judge_case
from conformance.judge.baselines import apply_baselines, load_baselines
from conformance.judge.compare import Heading
from conformance.spec import OPS, draw
from conformance.spec.case import Case
from conformance.spec.goldens import (
    Entry,
    GoldenError,
    Provenance,
    Recording,
    read_recording,
    write_recording,
)
from conformance.spec.port import Outcome, Port
from conformance.spec.suite import load_cases, read_suite

NET = (
    "[net]\nwidth=3\nheight=2\nchannels=3\n[convolutional]\nfilters=2\nsize=1\nbatch_normalize=1\n[softmax]\n"
)
ARRAYS = {"a.weight": np.ones((2, 3), np.float32), "a.bias": np.ones(2, np.float16), "n": np.arange(2)}


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def structured(random, tree, encode):
    if random.random() < 0.2:
        return changed_bytes(random, encode(tree))
    return encode(changed_tree(random, tree))


@cache
def snippets():
    paths = sorted((files("conformance.cases") / "networks").glob("*.cfg"))
    return [path.read_text() for path in paths]


@cache
def cases_by_op():
    found = {}
    for case in load_cases():
        found.setdefault(case.op, []).append(case)
    return found


@cache
def small_model():
    network = parse_network(NET)
    weights, x = seeded_weights(network, ""), seeded_input(network, 1, "")
    outputs = dict(to_graph(network, weights, x).reference_outputs())
    return network, weights, x, outputs


def odd_cfg(random, folder):
    dialect = random.choice(sorted(FORKS))
    text = random.choice(snippets())
    for _ in range(random.randint(1, 3)):
        text = changed_cfg(random, text, FORKS[dialect].keys)
    content = changed_bytes(random, text.encode()) if random.random() < 0.1 else text
    size = (random.randint(1, 9), random.randint(1, 9)) if random.random() < 0.1 else None
    return read_network(written(folder / "a.cfg", content), random.choice([None, None, dialect]), size=size)


def compute(network):
    check_runnable(network, network.time_steps)
    weights, x = seeded_weights(network, ""), seeded_input(network, network.time_steps, "")
    weights_bytes(network, weights)
    for layer, (_, output) in zip(
        network.layers, to_graph(network, weights, x).reference_outputs(), strict=True
    ):
        assert output.shape == (len(x), *layer.result_shape)


def cfg(random, folder):
    network = odd_cfg(random, folder)
    network_table(network)
    json.loads(network_json(network), parse_constant=int)  # NaN is not JSON


def cfg_computed(random, folder):
    compute(odd_cfg(random, folder))


def tree(random, folder):
    rows = "".join(f"n{row} {random.choice([-1, 0, 0, 1, odd_value(random)])}\n" for row in range(3))
    written(folder / "a.tree", changed_bytes(random, rows.encode()) if random.random() < 0.5 else rows)
    head = random.choice(["[softmax]", "[region]\nclasses=3\ncoords=4\nnum=1"])
    text = f"[net]\nwidth=1\nheight=1\nchannels={3 if head == '[softmax]' else 8}\n{head}\ntree=a.tree\n"
    compute(read_network(written(folder / "a.cfg", text)))


def weights(random, folder):
    network, tensors, x, _ = small_model()
    path = written(folder / "a.weights", changed_bytes(random, weights_bytes(network, tensors)))
    list(to_graph(network, read_weights(path, network), x).reference_outputs())
    audit(path, written(folder / "a.cfg", NET))


def suite(random, folder):
    op = OPS[random.choice(sorted(cases_by_op()))]
    table = dict(random.choice(cases_by_op()[op.name]).settings)
    keywords = op.draw_keywords | op.options
    for name in random.choices(sorted(keywords), k=random.randint(1, 3)):
        kind = keywords[name].annotation
        seen = random.choice(cases_by_op()[op.name]).settings.get(name)
        if typing.get_origin(kind) is typing.Literal:
            table[name] = random.choice(typing.get_args(kind))
        elif seen is not None and random.random() < 0.3:
            table[name] = seen
        else:
            table[name] = odd_value(random, table.get(name, seen or {float: 1.0, bool: False}.get(kind, 1)))
    if random.random() < 0.1 and isinstance(shape := table.get("shape"), tuple) and all(shape):
        # As large as is allowed, so that its product with another setting is too large.
        axis, factor = random.randrange(len(shape) or 1), max(draw.MAX_ELEMENTS // math.prod(shape) // 2, 1)
        table["shape"] = [size * factor if place == axis else size for place, size in enumerate(shape)]
    content = msgspec.toml.encode({"cases": [{"op": op.name, **table}]})
    path = written(folder / "a.toml", changed_bytes(random, content) if random.random() < 0.05 else content)
    for name, settings in list(read_suite(path))[:2]:
        case = Case(name, settings)
        outputs = {name: expected.rounded() for name, expected in case.call().expect().items()}
        rows = judge_case(case, [(Port("right"), Outcome("ran", outputs))], folder).rows
        assert rows, "nothing was judged"
        assert all(row.status != "error" for row in rows), rows


def baseline(random, folder):
    entry = {"backends": ["b"], "versions": ["1.*"], "cases": ["op/a", "op and b"], "reason": "r"}
    content = structured(random, entry, lambda table: msgspec.toml.encode({"known": [table]}))
    known = load_baselines([written(folder / "a.toml", content)], {"op/a", "op/b"})
    apply_baselines(
        [Heading("op/a", "op", "b", output="output").row("error", "crashed")],
        known,
        {("b", "op/a"): "1.0"},
        None,
    )


def dump(random, folder):
    network, tensors, x, outputs = small_model()
    path = written(folder / "a.npz", changed_npz(random, outputs))
    judge_run("a", to_graph(network, tensors, x), Port("a"), Outcome("ran", open_dump(path, network, 1)))


def input_array(random, folder):
    network, _, x, _ = small_model()
    assert read_input(written(folder / "a.npy", changed_npy(random, x)), network).shape[1:] == x.shape[1:]


def input_image(random, folder):
    network, _, x, _ = small_model()
    buffer = io.BytesIO()
    Image.new("RGB", (5, 4), "teal").save(buffer, random.choice(["PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM"]))
    path = written(folder / "a.image", changed_bytes(random, buffer.getvalue()))
    assert read_input(path, network).shape == x.shape


@cache
def exported(folder):
    names = ["maxpool", "route", "grid_sample", "convolutional", "to_float16"]
    export_cases(folder, [cases_by_op()[name][0] for name in names])
    for case in read_manifest(folder).cases:
        for tensor in case.outputs:
            np.zeros(tensor.shape, tensor.dtype).tofile(folder / tensor.file)
    return json.loads((folder / MANIFEST).read_text())["cases"]


def manifest(random, folder):
    entry = random.choice(exported(folder))
    content = structured(random, entry, lambda case: json.dumps({"format": 1, "cases": [case]}).encode())
    written(folder / MANIFEST, content)
    for case in read_manifest(folder).cases:
        judge_case(_stored(folder, case, None), [(Port("a"), _outcome(folder, case))], folder)


def changed_safetensors(random, content):
    if random.random() < 0.5:
        return changed_bytes(random, content)
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(changed_tree(random, json.loads(content[8:end]))).encode()
    if random.random() < 0.3:
        header = header.replace(b'"F16"', random.choice([b'"BF16"', b'"I16"', b'"F8_E4M3"']))
    return len(header).to_bytes(8, "little") + header + content[end:]


@cache
def recorded(folder):
    provenance = Provenance("darknet", "1", "CPU", "", "float32")
    write_recording(folder / "golden", Recording(provenance, {"a": Entry("d")}, {"d": ARRAYS}))
    return (folder / "golden").read_bytes()


def golden(random, folder):
    try:
        found = read_recording(written(folder / "a.golden", changed_safetensors(random, recorded(folder))))
    except GoldenError as error:
        raise InputError(str(error)) from error
    assert all(np.array_equal(found.outputs["d"][name], array) for name, array in ARRAYS.items())


def audit(path, cfg=None):
    found = audit_weights(path, cfg, with_octaves=True)
    audit_text(found)
    json.loads(found.to_json(), parse_constant=int)


def caffemodel(random, folder):
    layer = message("Layer", name=b"conv")
    layer.blobs.add().data.extend([1.0, 1e6, 1e-9])
    layer.blobs.add().double_data.extend([0.5])
    record = layer.SerializeToString()
    content = b"\x0a\x03net" + 2 * (b"\xa2\x06" + bytes([len(record)]) + record)
    audit(written(folder / "a.caffemodel", changed_bytes(random, content)))


def safetensors_file(random, folder):
    audit(written(folder / "a.safetensors", changed_safetensors(random, safetensors.numpy.save(ARRAYS))))


def npz(random, folder):
    audit(written(folder / "a.npz", changed_npz(random, ARRAYS)))


# With each one's share of a campaign, in percent.
TARGETS = {
    cfg: 20,
    cfg_computed: 4,
    tree: 2,
    weights: 4,
    suite: 16,
    baseline: 4,
    dump: 7,
    input_array: 8,
    input_image: 4,
    manifest: 7,
    golden: 8,
    caffemodel: 6,
    safetensors_file: 5,
    npz: 5,
}
