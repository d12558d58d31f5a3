"""What an op declares about its generated cases: the options that kernels specialise on, and its sizes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Settings = Mapping[str, Any]
Factor = Sequence[Settings]  # alternatives, of which a case takes one; the first is the most common


class Extent(NamedTuple):
    """A size class. Each op reads it in its own way, and `filters` is any second count of channels."""

    batch: int
    channels: int
    filters: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.channels, self.height, self.width

    @property
    def volume(self) -> int:
        return self.batch * max(self.channels, self.filters) * self.height * self.width


# The first is what the narrowest port accepts. The others mix aligned axes with tails after 4 to 64.
SMALL = (
    Extent(1, 32, 32, 16, 16),
    Extent(3, 19, 21, 9, 21),
    Extent(2, 16, 48, 6, 32),
    Extent(1, 64, 64, 13, 13),
    Extent(1, 3, 16, 34, 34),
    Extent(2, 24, 12, 7, 18),
    Extent(1, 67, 35, 5, 16),
    Extent(8, 4, 8, 4, 12),
    Extent(2, 1, 1, 17, 67),
    Extent(1, 8, 19, 20, 36),
    Extent(67, 5, 3, 2, 3),
    Extent(2, 136, 40, 1, 1),
)
# Each has over 2¹⁶ elements, and a tail after every power of two unless it is aligned throughout.
LARGE = (
    Extent(2, 35, 37, 33, 37),
    Extent(1, 2, 2, 259, 263),  # a plane past 2¹⁶
    Extent(1, 32, 32, 68, 68),
    Extent(1, 2, 3, 5, 8219),  # past 4,096 even at stride 2
    Extent(1, 2, 2, 8219, 5),
    Extent(1, 4099, 5, 3, 6),
    Extent(4099, 2, 2, 3, 3),
    Extent(2, 264, 264, 13, 13),
    Extent(1, 3, 16, 160, 160),  # an image
)
# An axis or the number of planes past 2¹⁶, as for a CUDA grid or a short index.
LONG = (
    Extent(1, 1, 1, 2, 65539),
    Extent(1, 1, 1, 65539, 2),
    Extent(65539, 1, 1, 1, 2),
    Extent(1, 65539, 2, 1, 2),
    Extent(259, 259, 259, 1, 2),
)
# Past 2²⁰ in all: with no axis aligned, and in one plane.
MILLION = (Extent(3, 67, 35, 73, 75), Extent(1, 1, 1, 1031, 1033))
# Many narrow groups, as in ResNeXt and RegNet: a size, a stride and the number of groups.
GROUPED = (
    (Extent(1, 128, 128, 14, 14), 1, 32),
    (Extent(1, 256, 256, 14, 14), 2, 32),
    (Extent(1, 152, 152, 7, 7), 1, 19),
    (Extent(1, 272, 272, 7, 7), 1, 17),
)


def each(**values: Sequence[Any]) -> list[Settings]:
    """One alternative for each value of each setting. `None` leaves the setting out."""
    return [{} if value is None else {name: value} for name, among in values.items() for value in among]


def nchw(extent: Extent, settings: Settings) -> Settings | None:
    return {**settings, "shape": extent.shape}


def elements(settings: Settings) -> int:
    return math.prod(settings["shape"])


@dataclass(frozen=True)
class Design:
    """An option of a few named values that is not mentioned here joins `paths`, or else `rare`."""

    # What kernels specialise on. Every combination runs, and each alternative meets each small size.
    paths: Sequence[Factor] = ()
    # What a port may lack, so a case has one at most. `extras` meet several sizes, and `rare` the first.
    extras: Factor = ()
    rare: Factor = ()
    # Data that every port takes; and data or options that some decline, which meet all of the first path.
    data: Factor = ({},)
    hazards: Factor = ()
    # From a size and the chosen alternatives to a case's settings, or None if they do not go together.
    fit: Callable[[Extent, Settings], Settings | None] = nchw
    work: Callable[[Settings], int] = elements  # what a case costs, roughly in elements
    small: Sequence[Extent] = SMALL
    large: Sequence[Extent] = LARGE
    largest: Sequence[Extent] = (*LONG, *MILLION)  # one case each
    # The sizes of real models, one case each, with the alternatives or other settings that they fix.
    real: Sequence[tuple[Extent, *tuple[Settings, ...]]] = ()
    small_cases: int | None = None  # for each size; by default as many as the longest path has alternatives
    large_cases: int = 2  # for each size, before those that bring every alternative to it
    common: int = 2  # how many of the first path's alternatives meet each of the largest sizes

    def keeps_paths(self, extra: Settings) -> bool:
        """Whether it overrides none of their settings."""
        return not any(name in extra for path in self.paths for one in path for name in one)


NO_DESIGN = Design(small=(), large=(), largest=())
