"""A failure as a script. Each runtime's form is the lines that leave its output in `result`."""

import ast
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from conformance.jobs.shrink.failure import Failure, Fault
from conformance.jobs.shrink.scripts import functions, model_files, one_node
from conformance.jobs.shrink.scripts.checks import check_lines
from conformance.workers.backend import BackendSpec
from conformance.workers.execution import loaded
from conformance.workers.registry import BUILT_IN

# Raises NotImplementedError for a call that it cannot express.
Form = Callable[[BackendSpec, Failure], list[str]]

_FORMS: dict[str, Form] = {
    "opencv": model_files.opencv,
    "darknet": model_files.darknet,
    "onnxruntime": functions.onnxruntime,
    "ncnn": functions.ncnn,
    "torch": functions.torch,
    "torch-cuda": functions.torch,
    "torch-half": functions.torch_half,
}
# Imported by the scripts that name them.
_MODULES = ("ctypes", "cv2", "importlib", "ml_dtypes", "os", "pathlib", "runpy", "sys", "tempfile", "torch")

# These packages report their use over the network unless this comes first.
_TELEMETRY_OFF = {
    "import onnxruntime": 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"',
    "import openvino": 'sys.modules["openvino_telemetry"] = None',
}


@dataclass(frozen=True)
class Script:
    text: str
    stands_alone: bool


def scripts_for(spec: BackendSpec, failure: Failure, title: str) -> list[Script]:
    """The runtime's own form if it has one, then one that goes through this package. Call it in a worker."""
    loaded(spec)  # the last run may have cost the worker that had it
    scripts = []
    own = _FORMS.get(spec.source) if spec.source in BUILT_IN else functions.users_module
    if spec.source in one_node.RUNS and failure.call.op.follows_type:
        own = one_node.script
    if own:
        with suppress(NotImplementedError):
            scripts.append(Script(script_text(title, own(spec, failure), failure), stands_alone=True))
    return [
        *scripts,
        Script(script_text(title, functions.harness(spec, failure), failure), stands_alone=False),
    ]


def script_text(title: str, lines: list[str], failure: Fault) -> str:
    # Escaped, since a line break in a user's file name or message would end the comment.
    comment = textwrap.wrap(ascii(title)[1:-1], 108, break_long_words=False, break_on_hyphens=False)
    imports = [line for line in lines if line.startswith(("import ", "from "))]
    quiet = [part for line in imports if line in _TELEMETRY_OFF for part in (_TELEMETRY_OFF[line], line)]
    body = "\n".join([*quiet, *(line for line in lines if line not in imports), "", *check_lines(failure)])
    imports = [line for line in imports if line not in quiet]
    named = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    imports += [f"import {name}" for name in _MODULES if name in named]
    ordered = sorted({*imports, "import numpy as np"}, key=lambda line: ("__future__" not in line, line))
    # Python would take a comment with `coding:` in the first two lines for the file's encoding.
    heading = [f"# {line.replace('coding', 'Coding')}" for line in comment]
    return "\n".join([*heading, *ordered, "", body, ""])
