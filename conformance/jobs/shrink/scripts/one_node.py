"""The script forms that run one of PyTorch's ops as an ONNX model of one node."""

from conformance.frameworks.torch.one_node import one_node
from conformance.jobs.shrink.failure import Failure
from conformance.jobs.shrink.scripts.literals import tensor_lines
from conformance.workers.backend import BackendSpec

# From the bytes `stored` and the dict `inputs` to `result`. Usage events are turned off.
RUNS = {
    "onnxruntime": [
        'os.environ["ORT_DISABLE_TELEMETRY"] = "1"',
        'onnxruntime = importlib.import_module("onnxruntime")',
        'session = onnxruntime.InferenceSession(stored, providers=["CPUExecutionProvider"])',
        "(result,) = session.run(None, inputs)",
    ],
    "openvino": [
        'sys.modules["openvino_telemetry"] = None',
        'core = importlib.import_module("openvino").Core()',
        'compiled = core.compile_model(core.read_model(stored), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})',
        "result = compiled(list(inputs.values()))[0]",
    ],
    "opencv": [
        "net = cv2.dnn.readNetFromONNX(np.frombuffer(stored, np.uint8))",
        "net.enableWinograd(False)",
        "for name, x in inputs.items():",
        "    net.setInput(cv2.Mat(x.astype(np.float32), wrap_channels=False), name)",
        "result = net.forward()",
    ],
}


def script(spec: BackendSpec, failure: Failure) -> list[str]:
    model = one_node(failure.call)
    is_opencv = spec.source == "opencv"
    shape = failure.expected[failure.output].value.shape if failure.output else (0, 0)
    feeds = ", ".join(f'"{name}": {name}' for name in model.inputs)
    return [
        "import onnx.parser",
        *tensor_lines({**model.inputs, **model.weights}),
        f"model = onnx.parser.parse_model('''{model.text}''')",
        *(
            f'model.graph.initializer.append(onnx.numpy_helper.from_array({one}, "{one}"))'
            for one in model.weights
        ),
        *["model.graph.output[0].type.tensor_type.shape.SetInParent()  # it wants one, and ignores it"]
        * is_opencv,
        f"stored, inputs = model.SerializeToString(), {{{feeds}}}",
        *RUNS[spec.source],
        *[f"result = result.reshape({shape})  # its tensors have at least two axes"]
        * (is_opencv and len(shape) < 2),
    ]
