"""Comparing two detectors by what they find, over any number of images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.arrays import Array, Floats
from conformance.wording import counted

SAME_OBJECT = 0.5  # the IoU above which two boxes of one class are the same detection
MOST_PICTURES = 48


@dataclass(frozen=True, eq=False)
class Detections:
    """Of one image, the best first."""

    boxes: Floats  # centres and sizes, in shares of the picture
    classes: Array
    scores: Floats

    def __len__(self) -> int:
        return len(self.scores)


@np.errstate(all="ignore")
def iou(boxes: Floats, others: Floats) -> Floats:
    """Of each box with each other one."""
    one, other = boxes[:, None], others[None]
    reach = (one[..., 2:] + other[..., 2:]) / 2 - np.abs(one[..., :2] - other[..., :2])
    shared = np.minimum(reach, np.minimum(one[..., 2:], other[..., 2:])).clip(0).prod(-1)
    return np.asarray(np.nan_to_num(shared / (one[..., 2:].prod(-1) + other[..., 2:].prod(-1) - shared)))


@dataclass(frozen=True)
class Counts:
    reference: int = 0
    port: int = 0
    matched: int = 0
    max_score_change: float = 0.0  # among those matched
    max_position_change: float = 0.0  # of an edge, in pixels

    @property
    def lost(self) -> int:
        return self.reference - self.matched

    @property
    def new(self) -> int:
        return self.port - self.matched

    @property
    def agreement(self) -> float:
        """The matched share of the longer list, so that finding too much costs as finding too little does."""
        return self.matched / max(self.reference, self.port) if self.reference or self.port else 1.0

    @property
    def badness(self) -> tuple[float, ...]:
        return self.lost + self.new, self.max_score_change, self.max_position_change

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.reference + other.reference,
            self.port + other.port,
            self.matched + other.matched,
            max(self.max_score_change, other.max_score_change),
            max(self.max_position_change, other.max_position_change),
        )

    def __str__(self) -> str:
        found = f"{self.matched:,} of {counted(self.reference, 'detection')} found"
        text = f"{found}, {self.lost:,} lost, {self.new:,} new"
        changes = f"scores change by up to {self.max_score_change:.2g}"
        changes += f" and edges by up to {float(f'{self.max_position_change:.2g}'):,g} pixels"
        return f"{text}; {changes}" if self.matched else text


@dataclass(frozen=True, eq=False)
class Compared:
    """One image."""

    name: str
    size: tuple[int, int]  # width and height
    reference: Detections
    port: Detections
    pairs: Sequence[tuple[int, int]]  # places in those two
    counts: Counts
    picture: bytes = b""  # a small JPEG


def compare_detections(name: str, size: tuple[int, int], reference: Detections, port: Detections) -> Compared:
    """Within each class, the pairs that overlap most are matched first."""
    pairs: list[tuple[int, int]] = []
    for label in np.intersect1d(reference.classes, port.classes):
        ours, theirs = (np.flatnonzero(one.classes == label) for one in (reference, port))
        near = [
            (-overlap[other], int(one), int(theirs[other]))
            for one in ours
            for overlap in iou(reference.boxes[[one]], port.boxes[theirs])
            for other in np.flatnonzero(overlap > SAME_OBJECT)
        ]
        free_ours, free_theirs = set(ours.tolist()), set(theirs.tolist())
        for _, one, other in sorted(near):
            if one in free_ours and other in free_theirs:
                pairs.append((one, other))
                free_ours.remove(one)
                free_theirs.remove(other)
    ours, theirs = np.array(pairs, int).reshape(-1, 2).T
    moved = np.abs(reference.boxes[ours] - port.boxes[theirs])
    score = np.abs(reference.scores[ours] - port.scores[theirs]).max(initial=0)
    position = ((moved[:, :2] + moved[:, 2:] / 2) * size).max(initial=0)
    counts = Counts(len(reference), len(port), len(pairs), float(score), float(position))
    return Compared(name, size, reference, port, pairs, counts)


@dataclass(frozen=True, eq=False)
class Agreement:
    """Over all images. Only the worst are kept, so that it does not grow with their number."""

    port: str
    images: int = 0
    counts: Counts = field(default_factory=Counts)
    worst: Sequence[Compared] = ()  # the worst first

    def adding(self, image: Compared, picture: Callable[[], bytes] = bytes) -> "Agreement":
        worst = sorted([*self.worst, image], key=lambda one: one.counts.badness, reverse=True)[:MOST_PICTURES]
        worst = [replace(one, picture=picture()) if one is image else one for one in worst]
        return Agreement(self.port, self.images + 1, self.counts + image.counts, worst)
