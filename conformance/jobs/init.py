"""`conformance init`: a backend file that runs from the start, for its owner to fill in op by op."""

import inspect
import textwrap
from collections.abc import Sequence
from pathlib import Path

from conformance.documents import choices
from conformance.errors import InputError
from conformance.files import Overwriting, write_atomically
from conformance.spec import OPS, Op
from conformance.spec.registry import op_named

STARTER_OPS = ("grid_sample", "upsample", "maxpool", "to_float16")
_HEADER = '''"""A conformance backend: NumPy arrays in, NumPy arrays out.

Each function returns the reference's own answer until you replace that line with a call to your code.
Delete a keyword that you do not support, or raise NotImplementedError, to skip the cases that need it.
"""

import conformance

VERSION = "0.1"
PROFILE = "float32"  # or tf32, float16, bfloat16; add "+ftz" if subnormals flush to zero
'''
_RUN_NETWORK = '''def run_network(cfg, weights, x, dialect):
    """Takes the paths of a cfg and a weights file. Returns each layer's output, or None to leave one out."""
    import numpy

    files = [numpy.fromfile(path, numpy.uint8) for path in (cfg, weights)]
    return conformance.reference("network", x, *files, dialect=dialect)
'''


def write_backend(path: Path, names: Sequence[str], force: bool = False) -> None:
    functions = {op.function: op.name for op in OPS.values()}
    ops = dict.fromkeys(op_named(functions.get(name, name)) for name in names)
    if path.suffix != ".py":
        raise InputError(f"{path}: a backend file's name ends in .py")
    listed = [f'"{op.function}"' for op in ops]
    header = _HEADER + _wrapped("OPS = [", listed, "]  # only these run: add each new op here", indent="")
    text = "\n\n".join([header, *map(_function, ops)])
    Overwriting(force).check(path, lambda old: old.read_bytes() == text.encode())
    write_atomically(path, text)


def _function(op: Op) -> str:
    if op.graph:
        return _RUN_NETWORK
    inputs = [str(op.parameters[name].replace(annotation=inspect.Parameter.empty)) for name in op.inputs]
    star = ["*"] if op.keywords and not any(name.startswith("*") for name in inputs) else []
    arguments = [f'"{op.name}"', *inputs, *(f"{name}={name}" for name in op.keywords)]
    return (
        _wrapped(f"def {op.function}(", [*inputs, *star, *op.keywords], "):", indent="")
        + textwrap.indent(_docstring(op), "    ")
        + _wrapped("return conformance.reference(", arguments, ")", indent="    ")
    )


def _docstring(op: Op) -> str:
    words = {name: choices(option.annotation) for name, option in op.options.items()}
    listed = (textwrap.fill(f"{name}: {', '.join(some)}", 96) for name, some in words.items() if some)
    types = " The tensors come in float32, float64, float16 and bfloat16." * op.follows_type
    paragraphs = [f"Returns {op.returns}.{types}", inspect.getdoc(op.reference), "\n".join(listed)]
    text = "\n\n".join(filter(None, paragraphs))
    return f'"""{text}\n"""\n' if "\n" in text else f'"""{text}"""\n'


def _wrapped(opening: str, items: Sequence[str], closing: str, indent: str) -> str:
    line = f"{indent}{opening}{', '.join(items)}{closing}\n"
    if len(line) <= 100:
        return line
    return (
        f"{indent}{opening}\n" + "".join(f"{indent}    {item},\n" for item in items) + f"{indent}{closing}\n"
    )
