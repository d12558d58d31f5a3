"""What `model` is asked to do, and the command that asks for it again."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.bounds import Profile
from conformance.dialects import DialectName
from conformance.files import Overwriting


@dataclass(frozen=True)
class ModelPlan:
    cfg: Path
    weights: Path | None = None
    input: Path | None = None
    dialect: DialectName | None = None
    size: tuple[int, int] | None = None  # width and height
    seed: int = 0
    backends: Sequence[str] = ()
    dumps: Sequence[Path] = ()
    library: Path | None = None
    fold_batchnorm: bool = False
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
        return Overwriting(
            self.force, [self.cfg, self.weights, self.input, self.library, *self.backends, *self.dumps]
        )

    def command(self) -> str:
        options: list[tuple[str, object]] = [
            ("--input", self.input),
            ("--dialect", self.dialect),
            ("--size", self.size and "x".join(map(str, self.size))),
            ("--seed", self.seed or None),
            *(("-b", backend) for backend in self.backends),
            *(("--against", dump) for dump in self.dumps),
            ("--layers", self.layers),
            ("--library", self.library),
            ("--profile", self.profile and self.profile.name),
        ]
        words = [word for flag, value in options if value is not None for word in (flag, str(value))]
        switches = (
            ("--fold-batchnorm", self.fold_batchnorm),
            ("--strict", self.strict),
            ("--no-skips", self.no_skips),
        )
        files = [str(path) for path in (self.cfg, self.weights) if path]
        return shlex.join(["conformance", "model", *files, *words, *(flag for flag, on in switches if on)])
