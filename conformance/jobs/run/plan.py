"""What a run is asked to do, and the command that asks for it again."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conformance.workers.backend import BackendSpec
from conformance.workers.registry import DEFAULTS
from conformance.workers.pool import WorkerSettings
from conformance.bounds import Profile
from conformance.dialects import DialectName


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

    def specs(self) -> list[BackendSpec]:
        return [
            BackendSpec(source, self.library, self.dialect, self.profile)
            for source in self.backends or DEFAULTS
        ]

    def files(self) -> list[Path | str | None]:
        return [*self.backends, *self.suites, *self.baselines, self.write_baseline, self.library]

    def baseline_files(self) -> list[Path]:
        """The file to be written counts too, so that what it accepts already is not added again."""
        written = [self.write_baseline] if self.write_baseline and self.write_baseline.exists() else []
        return list(dict.fromkeys([*self.baselines, *written]))

    def command(self, backends: Iterable[str], selection: str | None) -> str:
        named = [word for backend in backends for word in ("-b", backend)]
        return shlex.join(["conformance", "run", *named, *self.options(selection)])

    def options(self, selection: str | None) -> list[str]:
        options: list[tuple[str, object]] = [
            ("-k", selection),
            ("--seed", self.seed),
            *(("--cases", path) for path in self.suites),
            *(("--baseline", path) for path in self.baselines),
            ("--references", self.references),
            ("--library", self.library),
            ("--dialect", self.dialect),
            ("--profile", self.profile and self.profile.name),
        ]
        words = [word for flag, value in options if value is not None for word in (flag, str(value))]
        flags = [
            flag for flag, wanted in (("--strict", self.strict), ("--no-skips", self.no_skips)) if wanted
        ]
        return [*words, *flags]
