"""The script that runs a shrunk .onnx file on the runtime alone."""

from pathlib import Path

from conformance.jobs.shrink.failure import Fault
from conformance.jobs.shrink.onnx_nodes.pieces import Piece
from conformance.jobs.shrink.scripts import script_text
from conformance.jobs.shrink.scripts.literals import tensor_lines
from conformance.workers.registry import plugged_in

# Each leaves in `result` the output of `model`, whose name is `output` and which is its last, on `inputs`.
_FORMS = {
    "onnxruntime": """\
import onnxruntime
options = onnxruntime.SessionOptions()
if not optimised:
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
result = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"]).run(None, inputs)[-1]""",
    "openvino": """\
import openvino
settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
compiled = openvino.Core().compile_model(model, "CPU", settings)
result = compiled(list(inputs.values())).to_tuple()[-1]""",
    "opencv": """\
net = cv2.dnn.readNetFromONNX(str(model))
net.enableWinograd(False)
net.enableFusion(optimised)
for name, x in inputs.items():
    net.setInput(cv2.Mat(x.astype(np.float32), wrap_channels=False), name)
result = net.forward(output)""",
}


def script_for(source: str, piece: Piece, fault: Fault, title: str, file: str) -> str:
    variables = {name: f"x{index}" for index, name in enumerate(piece.fed)}
    lines = [
        f"model = pathlib.Path(__file__).with_name({file!a})",
        f"output, optimised = {piece.outputs[-1]!a}, {piece.optimised}",
        *tensor_lines({variables[name]: x for name, x in piece.inputs.items()}),
        f"inputs = {{{', '.join(f'{name!a}: {variable}' for name, variable in variables.items())}}}",
        *(_FORMS[source].splitlines() if source in _FORMS else _users_module(source)),
    ]
    return script_text(title, lines, fault)


def _users_module(source: str) -> list[str]:
    if source.endswith(".py"):
        path = Path(source).resolve()
        lines = [f"sys.path.append({str(path.parent)!a})", f"port = runpy.run_path({str(path)!a})"]
    else:
        lines = [f"port = vars(importlib.import_module({plugged_in()[source].module!a}))"]
    return [*lines, 'result = np.asarray(port["run_onnx"](model, inputs, optimised)[output])']
