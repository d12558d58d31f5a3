"""What `model` is asked to do with an .onnx file, and the command that asks for it again."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.bounds import FLOAT32, Profile
from conformance.bounds.profile import SINGLE
from conformance.errors import InputError
from conformance.files import Overwriting
from conformance.graph import Graph
from conformance.wording import command_line, quote, suggestion

DEFAULT_BACKEND = "onnxruntime"


@dataclass(frozen=True)
class OnnxPlan:
    model: Path
    inputs: Sequence[Path] = ()
    seed: int = 0
    backends: Sequence[str] = ()
    dumps: Sequence[Path] = ()
    profile: Profile | None = None
    layers: str | None = None
    force: bool = False
    strict: bool = False
    no_skips: bool = False
    save: Path | None = None
    save_inputs: Path | None = None
    timeout: float = 600
    show_output: bool = False

    def overwriting(self) -> Overwriting:
        return Overwriting(self.force, [self.model, *self.inputs, *self.backends, *self.dumps])

    def command(self, out: str | None = None) -> str:
        flags = {
            "--input": self.inputs,
            "--seed": self.seed or None,
            "-b": self.backends,
            "--against": self.dumps,
            "--layers": self.layers,
            "--profile": self.profile and self.profile.name,
            "--strict": self.strict,
            "--no-skips": self.no_skips,
            "--out": out,
        }
        return command_line(["model", self.model], flags)


def on_own_data(profile: Profile | None) -> Profile:
    """Runtimes flush float32's subnormals in some kernels and not in others."""
    profile = (profile or FLOAT32).without_overflow()
    return profile.flushing() if profile.storage.min_normal == SINGLE.min_normal else profile


def claimed_outputs(text: str | None, graph: Graph) -> set[str] | None:
    """Of the nodes that `--layers` names. `*` and `?` are wild, and `!` in front leaves nodes out."""
    if text is None:
        return None
    names = {node.name for node in graph.nodes}
    parts = [text] if text in names else [part.strip() for part in text.split(",")]
    chosen = set(names) if parts[0].startswith("!") and parts[0] not in names else set()
    for part in parts:
        pattern = part if part in names else part.removeprefix("!")
        matches = {pattern} if pattern in names else set(filter(_matcher(pattern), names))
        if not matches:
            raise InputError(f"--layers: no node is named {quote(pattern)}{suggestion(pattern, names)}")
        chosen = chosen | matches if pattern == part else chosen - matches
    if not chosen:
        raise InputError(f"--layers {quote(text)} leaves no node")
    return {name for node in graph.nodes if node.name in chosen for name in node.outputs}


def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
