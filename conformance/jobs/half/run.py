"""The job: survey the model on every input, and if it breaks, find the nodes to keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from conformance.arrays import Floats
from conformance.bounds import Profile
from conformance.bounds.profile import PROFILES, parse_profile
from conformance.dialects import DialectName
from conformance.errors import InputError
from conformance.jobs.half.changes import Change
from conformance.jobs.half.emulator import Emulator, Kept
from conformance.jobs.half.keeping import nodes_to_keep, with_readers
from conformance.jobs.half.subject import Input, Subject
from conformance.jobs.half.survey import Seen, Survey, survey
from conformance.jobs.half.trials import Baseline
from conformance.jobs.half.troubles import Trouble, troubles_of
from conformance.jobs.half.weights import Weight, weights_of
from conformance.judge.detections import Agreement
from conformance.progress import Progress, no_progress


@dataclass(eq=False)
class Effect:
    """Of 16 bits with these nodes kept, over all inputs."""

    kept: Kept
    seen: list[Seen]
    blame: Floats
    # By output: its worst change, and on which input.
    changes: dict[str, tuple[Change, str]] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)  # inputs
    worst: Survey | None = None
    shows_something: bool = False
    missing: set[str] = field(default_factory=set)  # outputs that could not be computed
    detections: Agreement | None = None

    def add(self, given: Input, found: Survey, port: str) -> None:
        self.seen = [ours + theirs for ours, theirs in zip(self.seen, found.seen, strict=True)]
        self.blame += found.blame
        outputs = found.baseline.outputs
        for name in outputs:
            both = [(found.changes[name], given.name), *filter(None, [self.changes.get(name)])]
            self.changes[name] = max(both, key=lambda pair: (pair[0].lost, pair[0].rms))
        self.broken += [given.name] * (found.severity > 1)
        if not self.worst or found.severity > self.worst.severity:
            self.worst = found
        is_real = not given.graph.inputs or any(x.any() for x in given.graph.inputs.values())
        self.shows_something |= is_real and not all(one.is_blank for one in found.changes.values())
        self.missing |= set(given.graph.outputs) - outputs.keys()
        if given.detect and all(name in found.narrow for name in given.graph.outputs):
            self.detections = given.detect(self.detections or Agreement(port), outputs, found.narrow)


@dataclass(frozen=True, eq=False)
class Study:
    emulator: Emulator
    weights: Sequence[Sequence[Weight]]
    troubles: Sequence[Sequence[Trouble]]
    narrow: Effect  # with nothing kept
    mended: Effect  # the same one, if nothing breaks


def half_profile(text: str | None) -> Profile:
    profile = parse_profile(text or "float16")
    if not profile.is_narrow or profile.winograd_tile or profile.fourier:
        names = ", ".join(name for name, one in PROFILES.items() if one.is_narrow)
        raise InputError(f"--profile {text}: give one of {names}, with +ftz if subnormals are flushed")
    return profile


def read_subject(
    model: Path, weights: Path | None = None, inputs: Sequence[Path] = (), dialect: DialectName | None = None
) -> Subject:
    if model.suffix.lower() != ".onnx":
        from conformance.jobs.half.darknet_subject import darknet_subject

        return darknet_subject(model, weights, inputs, dialect)
    if weights or dialect:
        raise InputError(f"{'WEIGHTS' if weights else '--dialect'} is for a darknet cfg, not an .onnx file")
    from conformance.jobs.half.onnx_subject import onnx_subject

    return onnx_subject(model, inputs)


def study(subject: Subject, profile: Profile, progress: Progress = no_progress) -> Study:
    emulator, weights = Emulator(subject, profile), weights_of(subject)
    narrow = mended = _effect(emulator, Kept(), progress)
    troubles = [troubles_of(*pair, profile) for pair in zip(narrow.seen, weights, strict=True)]
    suspects = with_readers(
        emulator, (place for place, own in enumerate(troubles) if own and own[0].kind in ("will", "lost"))
    )
    # The search runs on the worst input, and takes in another only if its answer fails that one.
    witnesses: list[Baseline] = []
    while mended.broken and mended.worst:
        witnesses.append(mended.worst.baseline)
        kept = nodes_to_keep(emulator, witnesses, suspects | mended.kept, progress)
        mended = _effect(emulator, kept, progress)
    return Study(emulator, weights, troubles, narrow, mended)


def _effect(emulator: Emulator, kept: Kept, progress: Progress) -> Effect:
    subject, count = emulator.subject, len(emulator.subject.graph.nodes)
    effect = Effect(kept, [Seen()] * count, np.zeros(count))
    for done, read in enumerate(subject.inputs):
        progress("confirming" if kept else "emulating", done, len(subject.inputs))
        given = read()
        effect.add(given, survey(emulator, given.graph, kept, blames=not kept), emulator.profile.name)
    return effect
