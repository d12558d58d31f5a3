"""What `model` is asked to do, and the command that asks for it again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.bounds import Profile
from conformance.dialects import DialectName
from conformance.files import Overwriting
from conformance.wording import command_line


@dataclass(frozen=True)
class ModelPlan:
    cfg: Path
    weights: Path | None = None
    input: Path | Sequence[Path] | None = None  # files and folders
    dialect: DialectName | None = None
    size: tuple[int, int] | None = None  # width and height
    seed: int = 0
    backends: Sequence[str] = ()
    dumps: Sequence[Path] = ()
    library: Path | None = None
    fold_batchnorm: bool = False
    profile: Profile | None = None
    layers: str | None = None
    min_agreement: float | None = None
    force: bool = False
    strict: bool = False
    no_skips: bool = False
    save: Path | None = None
    save_inputs: Path | None = None
    timeout: float = 600
    show_output: bool = False

    @property
    def inputs(self) -> list[Path]:
        return [self.input] if isinstance(self.input, Path) else list(self.input or ())

    def overwriting(self) -> Overwriting:
        files = [self.cfg, self.weights, *self.inputs, self.library, *self.backends, *self.dumps]
        inside = [one for path in (*self.inputs, *self.dumps) if path.is_dir() for one in path.iterdir()]
        return Overwriting(
            self.force, [*files, *inside, *(path.with_suffix(".bin") for path in self.dumps if path.name)]
        )

    def command(self, out: str | None = None) -> str:
        flags = {
            "--input": self.inputs,
            "--dialect": self.dialect,
            "--size": self.size and "x".join(map(str, self.size)),
            "--seed": self.seed or None,
            "-b": self.backends,
            "--against": self.dumps,
            "--layers": self.layers,
            "--min-agreement": self.min_agreement,
            "--library": self.library,
            "--profile": self.profile and self.profile.name,
            "--fold-batchnorm": self.fold_batchnorm,
            "--strict": self.strict,
            "--no-skips": self.no_skips,
            "--out": out,
        }
        return command_line(["model", *filter(None, (self.cfg, self.weights))], flags)
