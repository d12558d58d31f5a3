"""What a section's rule is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from conformance.frameworks.darknet.cfg.network import Extent, Layer, Option, Shape, Tensor, image
from conformance.frameworks.darknet.cfg.reader import SectionReader
from conformance.frameworks.darknet.cfg.tree import TreeFiles
from conformance.frameworks.darknet.dialects import Dialect


@dataclass(frozen=True)
class Plan:
    """The parts of a `Layer` that depend on its type."""

    output: Extent
    options: Mapping[str, Option] = field(default_factory=dict)
    parameters: tuple[Tensor, ...] = ()
    sources: tuple[int, ...] | None = None  # None for the previous layer alone
    blurred: Extent | None = None
    decoding: Mapping[str, Option] = field(default_factory=dict)
    share_index: int | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Site:
    """A section and its place in the network."""

    cfg: SectionReader
    arithmetic: Dialect
    input: Extent
    earlier: Sequence[Layer]
    time_steps: int
    trees: TreeFiles
    before_resizing: Layer | None

    @property
    def previous(self) -> int:
        return len(self.earlier) - 1

    def _unequal_sources(self) -> str:
        """Why a route has no shape: usually the input's size is no multiple of the network's stride."""
        if not self.earlier or self.earlier[-1].type != "route":
            return ""
        joined = [self.earlier[index] for index in self.earlier[-1].sources]
        if len({layer.shape[1:] for layer in joined}) < 2:
            return ""
        sizes = ", ".join(dict.fromkeys(f"layer {layer.index} is {layer.result}" for layer in joined[:4]))
        return f": what it joins differs in height or width ({sizes})"

    def image(self) -> Shape:
        if not all(self.input.shape):
            source = f"the [{self.earlier[-1].type}] before it" if self.earlier else "[net]"
            given = f"{self.input.size} values with no shape{self._unequal_sources()}"
            raise self.cfg.error(f"needs an image, but {source} gives {given}")
        if self.input.array_shape != self.input.shape:
            sizes = f"{self.input.size} values for the shape {image(*self.input.shape)}"
            raise self.cfg.error(f"needs an image, but its input has {sizes}")
        return self.input.shape

    def layer_at(self, key: str, written: int) -> Layer:
        index = written if written >= 0 else len(self.earlier) + written
        if not 0 <= index < len(self.earlier):
            message = (
                f"{key}={written} names layer {index}, which is not before this one, {len(self.earlier)}"
            )
            raise self.cfg.error(message, key)
        return self.earlier[index]

    def undefined(self, reason: str, key: str = "") -> str:
        """Warn of a layer that darknet builds but that has no meaning. Returns the plan's `refusal`."""
        self.cfg.warn(reason, key)
        return reason
