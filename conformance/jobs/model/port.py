"""What is judged: the layers' outputs from a backend or a dump."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from conformance.arrays import Array
from conformance.bounds import Profile
from conformance.judge.results import Participant


class Trouble(NamedTuple):
    status: Literal["skip", "error"]
    reason: str


@dataclass(frozen=True)
class Port:
    participant: Participant
    profile: Profile
    outputs: Mapping[int, Array]  # by layer, each in its layer's shape; some may be missing
    # Layers that are not judged. One that is also in `outputs` holds what the next layer was given.
    troubles: Mapping[int, Trouble] = field(default_factory=dict)
    failure: Trouble | None = None  # of the whole run
    misshapen: Mapping[int, Array] = field(default_factory=dict)  # as returned; only good for naming a cause

    is_stub: bool = False  # it answers with the reference

    @property
    def name(self) -> str:
        return self.participant.name
