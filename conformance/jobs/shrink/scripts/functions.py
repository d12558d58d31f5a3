"""The script forms that call a function on tensors."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from conformance.backends.user import module_of
from conformance.backends.user.offers import offered
from conformance.frameworks.darknet.ops.network import NETWORK
from conformance.frameworks.darknet.run_network import takes_dialect
from conformance.jobs.shrink.failure import Failure
from conformance.jobs.shrink.scripts.inline import source_lines
from conformance.jobs.shrink.scripts.literals import literal, tensor_lines, text_literal
from conformance.jobs.shrink.scripts.model_files import written_model
from conformance.spec import Call
from conformance.spec.registry import USER_FILES
from conformance.workers.backend import BackendSpec, functions_in, keywords_for

_TORCH_CASTS = {
    "to_float16": "half",
    "float64_to_float16": "half",
    "from_float16": "float",
    "to_bfloat16": "bfloat16().float",
}


def onnxruntime(spec: BackendSpec, failure: Failure) -> list[str]:
    from conformance.backends.onnxruntime.models import CASTS, model_text

    call = failure.call
    feeds = ", ".join(f'"{name}": {name}' for name in call.tensors)
    lines = [
        "import onnx.parser",
        "import onnxruntime",
        *tensor_lines(call.tensors),
        f"model = onnx.parser.parse_model('''{model_text(call)}''')",
        'providers = ["CPUExecutionProvider"]',
        "session = onnxruntime.InferenceSession(model.SerializeToString(), providers=providers)",
    ]
    if "bfloat16" not in call.name:
        return [*lines, f"(result,) = session.run(None, {{{feeds}}})"]
    helper = source_lines("conformance.backends.onnxruntime", "cast_in_place")
    return [*helper, *lines, f'result = cast_in_place(session, x, "{CASTS[call.name]}")']


def ncnn(spec: BackendSpec, failure: Failure) -> list[str]:
    from conformance.backends.ncnn import CASTS, model_of, nets

    call = failure.call
    if call.name in CASTS:
        function, dtype = CASTS[call.name]
        computed = (
            f'result = cast("{function}", x, {dtype.__module__.replace("numpy", "np")}.{dtype.__name__})'
        )
        return [*source_lines(nets.__name__, "cast"), *tensor_lines(call.tensors), computed]
    if call.op.graph:
        raise NotImplementedError
    param, weights, inputs = model_of(call)
    return [
        *source_lines(nets.__name__, "forward"),
        *tensor_lines({**inputs, "weights": weights}),
        f"param = {text_literal(param)}",
        f"result = forward(param, weights, [{', '.join(inputs)}])",
    ]


def torch(spec: BackendSpec, failure: Failure) -> list[str]:
    call = failure.call
    if call.name in (NETWORK, "from_bfloat16"):
        raise NotImplementedError
    tensor = "torch.from_numpy({})" + ".cuda()" * (spec.source == "torch-cuda")
    lines = tensor_lines(call.tensors)
    if call.op.follows_type:
        return [*lines, *_torch_function(call, failure.output, ".cuda()" * (spec.source == "torch-cuda"))]
    if call.name == "grid_sample":
        computed = f"torch.nn.functional.grid_sample({_arguments(call, call.given, tensor)})"
    elif call.name in _TORCH_CASTS and not call.needs():
        computed = f"{tensor.format('x')}.{_TORCH_CASTS[call.name]}()"
    else:
        function = functions_in("conformance.backends.torch")[call.name]
        lines = [*source_lines(function.__module__, function.__name__), *lines]
        lines += ['torch.set_default_device("cuda")'] * (spec.source == "torch-cuda")
        computed = _called(function.__name__, function, failure, tensor)
    return [*lines, f"result = {computed}.detach().cpu().numpy()"]


def _torch_function(call: Call, output: str, moved: str) -> list[str]:
    from conformance.backends.torch.functional import path_of, required

    is_brain = call.dtype.name == "bfloat16"  # which torch does not exchange with NumPy
    lines = [
        f"{name} = torch.from_numpy({name}.astype(np.float32)).bfloat16(){moved}"
        if is_brain and tensor.dtype != bool
        else f"{name} = torch.from_numpy({name}){moved}"
        for name, tensor in call.tensors.items()
    ]
    computed = f"{path_of(call.name)}({_arguments(call, required(call.name) | dict(call.given), '{}')})"
    if call.given.get("return_indices"):
        computed += f"[{int(output == 'indices')}]"
    return [*lines, f"result = {computed}.cpu(){'.float()' * is_brain}.numpy()"]


def torch_half(spec: BackendSpec, failure: Failure) -> list[str]:
    arguments = _arguments(failure.call, failure.call.given, "{}")
    return [
        *source_lines("conformance.backends.torch_half", "behind_margin"),
        *tensor_lines(failure.call.tensors),
        "input, grid = behind_margin(torch.from_numpy(input).half()), torch.from_numpy(grid).half()",
        f"result = torch.nn.functional.grid_sample({arguments}).numpy()",
    ]


def users_module(spec: BackendSpec, failure: Failure) -> list[str]:
    call = failure.call
    module = module_of(spec.source)
    if spec.source.endswith(".py"):
        path = Path(spec.source).resolve()
        lines = [f"sys.path.append({str(path.parent)!a})", f"port = runpy.run_path({str(path)!a})"]
    else:
        lines = [f"port = vars(importlib.import_module({module.__name__!a}))"]
    functions = offered(module)
    name = call.op.function if call.name in functions else "run_network"
    listed = getattr(module, "OPS", ())
    key = name if name in listed else call.name if call.name in functions else NETWORK
    found = f'port["OPS"]["{key}"]' if isinstance(listed, Mapping) else f'port["{name}"]'
    if not call.op.graph and (function := functions.get(call.name)):
        computed = _called(found, function, failure, "{}")
        return [*lines, *tensor_lines(call.tensors), f"result = np.asarray({computed})"]
    files, layer = written_model(failure)
    dialect = f", dialect={call.dialect!a}" if takes_dialect(functions[NETWORK]) else ""
    return [
        *lines,
        *files,
        f'outputs = {found}("case.cfg", "case.weights", x{dialect})',
        "outputs = {int(key): one for key, one in outputs.items()} if hasattr(outputs, 'items') else outputs",
        f"result = np.asarray(outputs[{layer}])",
    ]


def harness(spec: BackendSpec, failure: Failure) -> list[str]:
    """For the backends that are this package's own code, and what only its driver can make a runtime do."""
    call = failure.call
    source = str(Path(spec.source).resolve()) if spec.source.endswith(".py") else spec.source
    library = f"pathlib.Path({str(spec.library.resolve())!a})" if spec.library else None
    inputs = "".join(f"{name}, " for name in list(call.tensors)[: len(call.inputs)])
    return [
        "from conformance.workers.execution import BackendSpec, Call, attempt, loaded",
        *(f"runpy.run_path({str(path)!a})" for path in USER_FILES),
        *tensor_lines(call.tensors),
        f"spec = BackendSpec({source!a}, {library}, {spec.dialect!a})",
        f"given = dict({', '.join(_keywords(call.given, '{}'))})",
        f"call = Call({call.name!a}, ({inputs}), given, {call.dialect!a}, {call.built_for})",
        "outcome = attempt(loaded(spec), spec, call)",
        'assert outcome.status == "ran", outcome.reason',
        *([f"result = outcome.outputs[{failure.output!a}]"] if failure.output else []),
    ]


def _called(name: str, function: Callable[..., Any], failure: Failure, tensor: str) -> str:
    call = failure.call
    computed = f"{name}({_arguments(call, keywords_for(function, call, call.dialect), tensor)})"
    is_alone = call.op.follows_type and len(failure.expected) == 1
    if call.op.outputs == (failure.output,) or not failure.output or is_alone:
        return computed
    if call.op.outputs is None and not failure.output.isdecimal():
        return f"{computed}[{failure.output!a}]"
    return f"{computed}[{call.op.outputs.index(failure.output) if call.op.outputs else failure.output}]"


def _arguments(call: Call, keywords: Mapping[str, Any], tensor: str) -> str:
    inputs = [tensor.format(name) for name in list(call.tensors)[: len(call.inputs)]]
    return ", ".join([*inputs, *_keywords(keywords, tensor)])


def _keywords(keywords: Mapping[str, Any], tensor: str) -> list[str]:
    return [
        f"{name}={tensor.format(name) if isinstance(value, np.ndarray) else literal(value)}"
        for name, value in keywords.items()
    ]
