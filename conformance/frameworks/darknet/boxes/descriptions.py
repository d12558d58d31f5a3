"""What is wrong with a port's boxes, for when no known mistake reproduces them."""

import numpy as np

from conformance.arrays import Array, Floats
from conformance.bounds import Expected
from conformance.frameworks.darknet.boxes.heads import Head

_SLACK = 4  # bounds, for a number that is fitted


@np.errstate(all="ignore")
def description(part: str, head: Head, rows: Array, actual: Array, expected: Expected) -> str:
    got, right = actual.astype(np.float64), expected.value
    if not np.isfinite(got).all():
        return f"some {part} are NaN or infinite" + ", or of no class" * (part == "scores")

    def fits(guess: Floats, factor: Floats | float = 1.0) -> bool:
        return bool((np.abs(got - guess) <= _SLACK * expected.bound * np.maximum(np.abs(factor), 1)).all())

    ratios = got / right
    is_pair = part in ("centres", "sizes")
    if is_pair and len(got) > 1:
        pixels = np.array(head.network.shape[:0:-1])
        for unit in (1, pixels):
            if _is_near(got, (right * unit)[:, ::-1] / unit):
                return "x and y are swapped" if part == "centres" else "the width and height are swapped"
        if part == "sizes" and fits(right + (excess := np.median(got - right, axis=0))):
            return f"the sizes are darknet's plus {_pair(excess * pixels)} pixels"
        halves = 2 * got * pixels  # the centre of whole corners may be a half
        if np.allclose(halves, halves.round(), 0, 1e-3) and (np.abs(got - right) * pixels <= 1).all():
            return f"the {part} are those of boxes in whole pixels"
    factor = np.median(ratios, axis=0 if is_pair else None)
    if len(got) > 1 and fits(right * factor, factor):
        scale = np.asarray(head.layer.options.get("scale_x_y", 1))
        is_scale = part == "sizes" and scale != 1 and np.allclose(factor * scale, 1, atol=(scale - 1) / 5)
        return f"the {part} are {_pair(factor)} times darknet's" + ", as if divided by scale_x_y" * bool(
            is_scale
        )
    if part == "centres":
        cells = (got - right) * head.grid[:0:-1]
        if len(got) > 1 and fits(right + np.median(got - right, axis=0)):
            return f"the centres are shifted by {_pair(np.median(cells, axis=0))} cells"
        return f"the centres are off by up to {np.abs(cells).max():.3g} cells"
    if part != "sizes":
        worst = np.abs(got - right).argmax()
        return f"at worst it gives {got.flat[worst]:.3g} for {right.flat[worst]:.3g}"
    anchors = rows // (head.grid[1] * head.grid[2])
    seen = np.unique(anchors)
    factors = np.array([np.median(ratios[anchors == one], axis=0) for one in seen])
    by_row = factors[np.searchsorted(seen, anchors)]
    if len(got) > 2 * len(seen) and fits(right * by_row, by_row):
        decoding = head.layer.decoding
        own = np.reshape(decoding["anchors"], (-1, 2))[np.asarray(decoding.get("mask", range(head.grid[0])))][
            seen
        ]
        used, meant = (", ".join(f"{w:.4g}×{h:.4g}" for w, h in one) for one in (own * factors, own))
        return f"the sizes are those of the anchors {used}, where the cfg has {meant}"
    return f"the sizes are from {np.nanmin(ratios):.3g} to {np.nanmax(ratios):.3g} times darknet's"


def _is_near(got: Floats, guess: Floats) -> bool:
    return np.allclose(got, guess, 1e-2, 1e-3)


def _pair(values: Floats | float) -> str:
    """One number, or one for each axis."""
    texts = list(dict.fromkeys(f"{one:.4g}" for one in np.round(np.atleast_1d(values), 4) + 0.0))
    return texts[0] if len(texts) == 1 else f"{texts[0]} (x) and {texts[1]} (y)"
