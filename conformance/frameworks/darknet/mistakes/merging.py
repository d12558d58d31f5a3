"""Mistakes in the layers that read several others: route, shortcut, sam and scale_channels."""

import numpy as np

from conformance.bounds import Bounded, concatenate, where
from conformance.frameworks.darknet.arithmetic.activations import ActivationName, activate
from conformance.judge.causes.catalogue import Result, Right, mistake

Sources = tuple[Bounded, ...]


@mistake("route")
def route_groups_ignored(right: Right, groups: int) -> Result:
    """Ignores `groups`, and forwards every channel.

    Split each source into `groups` parts, and take part `group_id`.
    """
    return right(groups=1, group_id=0) if groups > 1 else None


@mistake("route")
def route_first_group(right: Right, group_id: int) -> Result:
    """Ignores `group_id`, and takes the first part.

    Take part `group_id` of each source.
    """
    return right(group_id=0) if group_id else None


@mistake("route")
def route_split_after_join(right: Right, sources: Sources, groups: int) -> Result:
    """Joins the sources first, and splits the result into `groups`.

    Split each source by itself, and join the parts.
    """
    return right(sources=(right(groups=1, group_id=0),)) if groups > 1 and len(sources) > 1 else None


@mistake("route")
def route_two_sources(right: Right, sources: Sources) -> Result:
    """Joins only the first two sources.

    Join every layer in the list: spatial pyramid pooling has four.
    """
    return right(sources=sources[:2]) if len(sources) > 2 else None


@mistake("route")
def route_whole_buffers(right: Right, sources: Sources) -> Result:
    """Copies each source's whole batch after the last one's, which is right only for one item.

    Join the sources within each item of the batch.
    """
    if 1 in (len(sources), sources[0].shape[0]):
        return None
    parts = [right(sources=(source,)).reshape(-1) for source in sources]
    return concatenate(parts, 0).reshape(*right().shape)


@mistake("shortcut")
def shortcut_tail_lost(right: Right, x: Bounded, sources: Sources, activation: ActivationName) -> Result:
    """Leaves 0 in the channels that a shallower source lacks.

    Copy those channels from the previous layer.
    """
    depth = min(source.shape[1] for source in sources)
    if depth >= x.shape[1]:
        return None
    is_shared = np.arange(x.shape[1]).reshape(-1, 1, 1) < depth
    return activate(where(is_shared, right(activation="linear"), 0.0), activation)


@mistake("shortcut")
def shortcut_broadcasts(right: Right, x: Bounded, sources: Sources) -> Result:
    """Broadcasts a source of one channel over all channels.

    Add it to the first channel only.
    """
    if x.shape[1] == 1 or all(source.shape[1] > 1 for source in sources):
        return None
    return right(sources=tuple(one[:, [0] * x.shape[1]] if one.shape[1] == 1 else one for one in sources))


@mistake("shortcut")
def shortcut_no_stride(right: Right, x: Bounded, sources: Sources) -> Result:
    """Crops a larger source to its top left corner.

    Step through it by the ratio of the widths.
    """
    if all(source.shape[3:] <= x.shape[3:] for source in sources):
        return None
    return right(sources=tuple(source[:, :, : x.shape[2], : x.shape[3]] for source in sources))


@mistake("shortcut", "shortcut_backward", "sam", "scale_channels")
def shortcut_no_activation(right: Right, activation: str) -> Result:
    """Applies no activation after merging two layers.

    Apply the section's `activation` to the result.
    """
    return right(activation="linear") if activation != "linear" else None


@mistake("shortcut", "shortcut_backward")
def shortcut_factors_ignored(right: Right, alpha: float, beta: float) -> Result:
    """Ignores `alpha` and `beta`.

    Compute alpha * previous + beta * source.
    """
    return right(alpha=1.0, beta=1.0) if (alpha, beta) != (1, 1) else None


@mistake("shortcut")
def shortcut_alpha_everywhere(right: Right, x: Bounded, sources: Sources, alpha: float) -> Result:
    """Scales all of the previous layer by `alpha`, also where the source has no cell.

    Scale only the cells that something is added to.
    """
    return right(x=x * alpha, alpha=1.0) if alpha != 1 and sources[0].shape != x.shape else None


@mistake("shortcut")
def shortcut_first_source(right: Right, sources: Sources, weights: Bounded | None) -> Result:
    """Adds only the first of several sources.

    Add every layer that `from` lists.
    """
    return right(sources=sources[:1], weights=weights and weights[:2]) if len(sources) > 1 else None


@mistake("shortcut")
def shortcut_weights_ignored(right: Right, weights: Bounded | None) -> Result:
    """Ignores a shortcut's weights.

    Multiply the previous layer and each source by its row of the normalised weights.
    """
    return None if weights is None else right(weights=None)


@mistake("sam")
def sam_squashes(right: Right, x: Bounded) -> Result:
    """Applies the logistic function to the attention map once more.

    Only multiply: the convolution before [sam] has applied it already.
    """
    return right(x=activate(x, "logistic"))


@mistake("scale_channels")
def scale_channels_first_item(right: Right, x: Bounded) -> Result:
    """Scales every item of the batch by the first item's factors.

    Index the factors by the item as well.
    """
    return right(x=x[:1]) if x.shape[0] > 1 else None
