"""What a run is asked to do, and the command that asks for it again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from conformance.bounds import Profile
from conformance.dialects import DialectName
from conformance.judge.results import RERUN_OUT
from conformance.wording import command_line
from conformance.workers.backend import BackendSpec
from conformance.workers.pool import WorkerSettings
from conformance.workers.registry import DEFAULTS


@dataclass(frozen=True)
class Plan:
    backends: Sequence[str] = ()  # none: whichever of the default ones can run
    selection: str | None = None
    seed: int | None = None
    suites: Sequence[Path] = ()
    baselines: Sequence[Path] = ()
    write_baseline: Path | None = None
    references: Path | None = None
    library: Path | None = None
    dialect: DialectName | None = None
    profile: Profile | None = None
    strict: bool = False
    no_skips: bool = False
    workers: WorkerSettings = field(default_factory=WorkerSettings)

    like: Path | None = None  # a cfg, whose cases take the place of the built-in ones
    left_out: Sequence[str] = ()  # the types of its layers that are in no network among those cases
    ops: Sequence[Path] = ()
    job: Sequence[str] = ("run",)  # the command's first words

    def spec(self, source: str) -> BackendSpec:
        return BackendSpec(
            source, self.library, self.dialect, self.profile, like=self.like.name if self.like else ""
        )

    def specs(self) -> list[BackendSpec]:
        return list(map(self.spec, self.backends or DEFAULTS))

    def files(self) -> list[Path | str | None]:
        return [
            *self.backends,
            *self.ops,
            *self.suites,
            *self.baselines,
            self.write_baseline,
            self.library,
            self.like,
        ]

    def baseline_files(self) -> list[Path]:
        """The file to be written counts too, so that what it accepts already is not added again."""
        written = [self.write_baseline] if self.write_baseline and self.write_baseline.exists() else []
        return list(dict.fromkeys([*self.baselines, *written]))

    def rerun(self, backends: Iterable[str], case: str) -> str:
        return replace(
            self, backends=list(filter(None, backends)) * (len(self.job) == 1), selection=case
        ).command(RERUN_OUT)

    def command(self, out: str | None = None) -> str:
        flags = {
            "-b": self.backends,
            "-k": self.selection,
            "--seed": self.seed,
            "--like": self.like,
            "--ops": self.ops,
            "--cases": self.suites,
            "--baseline": self.baselines,
            "--references": self.references,
            "--library": self.library,
            "--dialect": self.dialect,
            "--profile": self.profile and self.profile.name,
            "--strict": self.strict,
            "--no-skips": self.no_skips,
            "--out": out,
        }
        return command_line(self.job, flags)
