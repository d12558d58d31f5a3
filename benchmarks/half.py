"""`half` beside real float16 runs in torch, and beside ONNX's `auto_convert_mixed_precision`.

    python -m benchmarks.half [--spell-out GAIN] [--round] [--cap SECONDS] MODEL.onnx ...

Each model's inputs are in the .npz of the same name. It needs torch, ONNX Runtime and onnxconverter-common.
"""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx.helper import get_attribute_value, make_node
from threadpoolctl import threadpool_limits

from benchmarks.measuring import duration
from conformance.jobs.half.answer import Answer
from conformance.jobs.half.keeping import CLOSE
from conformance.jobs.half.run import half_profile, read_subject, study

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))
FLOAT16 = onnx.TensorProto.FLOAT16
COLUMNS = (
    *("model", "predicted change", "real change", "nodes kept", "real change with those", "time"),
    *("the peer's nodes", "real change with those", "the peer's time", "ratio"),
)


def spelt_out(model: onnx.ModelProto, gain: float) -> onnx.ModelProto:
    """With each layer norm in nine nodes, as before opset 17, on `gain` times its input."""
    nodes = []
    for node in model.graph.node:
        nodes += norm_nodes(node, model.graph, gain) if node.op_type == "LayerNormalization" else [node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def norm_nodes(norm: onnx.NodeProto, graph: onnx.GraphProto, gain: float) -> list[onnx.NodeProto]:
    epsilon = next((get_attribute_value(one) for one in norm.attribute if one.name == "epsilon"), 1e-5)
    for name, value in (("two", 2), ("epsilon", epsilon * gain**2), ("gain", gain)):
        graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), f"{norm.name}/{name}"))
    given = dict(
        zip(("x" if gain == 1 else "given", "scale", "bias", "y"), (*norm.input, *norm.output), strict=True)
    )
    steps = """mean ReduceMean x; centred Sub x mean; square Pow centred two; variance ReduceMean square;
        softened Add variance epsilon; deviation Sqrt softened; normed Div centred deviation;
        scaled Mul normed scale; y Add scaled bias"""
    nodes = []
    for output, op, *inputs in map(str.split, ("x Mul given gain;" * (gain != 1) + steps).split(";")):
        made, *read = (given.get(name, f"{norm.name}/{name}") for name in (output, *inputs))
        axes = {"axes": [-1]} if op == "ReduceMean" else {}
        nodes.append(make_node(op, read, [made], f"{norm.name}/{op}_{output}", **axes))
    return nodes


def stored_in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """On a CPU, ONNX Runtime passes float32 from node to node of a float16 model. Two copies prevent that."""
    halves = {one.name for one in model.graph.value_info if one.type.tensor_type.elem_type == FLOAT16}
    copy, nodes = onnx.ModelProto.FromString(model.SerializeToString()), []
    for node in copy.graph.node:
        nodes.append(node)
        if (name := node.output[0]) in halves and node.op_type != "Constant":
            node.output[0] = f"{name}'"
            steps = ((f"{name}'", f"{name}''"), (f"{name}''", name))
            nodes += [make_node("Identity", [source], [target]) for source, target in steps]
    copy.graph.ClearField("node")
    copy.graph.node.extend(nodes)
    return copy


def peer(model: onnx.ModelProto, inputs: dict, cap: float, rounds: bool) -> tuple[list[str] | str, float]:
    """Its nodes, or why it gave none, and its CPU time. It is held to the same closeness."""
    import onnxruntime
    from onnxconverter_common import auto_mixed_precision, float16
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if rounds:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    convert, run = float16.convert_float_to_float16, auto_mixed_precision.get_tensor_values_using_ort
    start, tried = time.process_time(), []

    def converting(*arguments, **keywords):
        if time.process_time() - start > cap:
            raise TimeoutError
        tried.append(keywords["node_block_list"])
        return convert(*arguments, **keywords)

    def running(model, feeds, outputs=None):
        return run(stored_in_half(model) if rounds else model, feeds, outputs, options)

    def is_close(exact, narrow):
        pairs = zip(exact, narrow, strict=True)
        return all(np.linalg.norm(x - y) <= CLOSE * np.linalg.norm(x) for x, y in pairs)

    with (
        mock.patch.object(float16, "convert_float_to_float16", converting),
        mock.patch.object(auto_mixed_precision, "get_tensor_values_using_ort", running),
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            auto_mixed_precision.auto_convert_mixed_precision(model, inputs, is_close, keep_io_types=True)
        except TimeoutError:
            return "stopped", time.process_time() - start
        except Fail:
            return "writes an invalid model", time.process_time() - start
    return tried[-1], time.process_time() - start


def row(path: Path, gain: float | None, cap: float, rounds: bool) -> list[str]:
    from real_half import real_change

    model, file = onnx.load(path), path.with_suffix(".npz")
    model, inputs = spelt_out(model, gain) if gain else model, dict(np.load(file))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, saved := Path(folder, path.name))
        start = time.process_time()
        answer = Answer(study(read_subject(saved, None, [file]), half_profile("float16")))
        kept, seconds = answer.keep_float32, time.process_time() - start
    predicted = max(np.inf if one.lost else one.rms for one, _ in answer.study.narrow.changes.values())

    def real(nodes: list[str]) -> str:
        return f"{real_change(model, inputs, nodes):.2%}" if nodes else "–"

    cells = [path.stem + (f", norms spelt out, gain {gain:g}" if gain else ""), f"{predicted:.2%}"]
    cells += [f"{real_change(model, inputs):.2%}", str(len(kept)), real(kept), duration(seconds)]
    if cap:
        theirs, taken = peer(onnx.ModelProto.FromString(model.SerializeToString()), inputs, cap, rounds)
        cells += [theirs, "–"] if isinstance(theirs, str) else [str(len(theirs)), real(theirs)]
        over = "over " * (theirs == "stopped")
        has_time = over or isinstance(theirs, list)
        cells += [over + duration(taken), f"{over}{taken / seconds:.1f}×"] if has_time else ["–", "–"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.half", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--spell-out", type=float, metavar="GAIN", help="spell out and scale each layer norm")
    parser.add_argument("--cap", type=float, default=240, help="CPU seconds for the peer; 0 leaves it out")
    parser.add_argument(
        "--round", action="store_true", help="make the peer's runs store float16, as a GPU's do"
    )
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for path in arguments.models:
        with threadpool_limits(1):
            print(
                f"| {' | '.join(row(path, arguments.spell_out, arguments.cap, arguments.round))} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
