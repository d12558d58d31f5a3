"""The lengths and values from which the cases of conversions are generated."""

from dataclasses import replace

from conformance.spec.design import Design, Extent, each


def _lengths(*lengths: int) -> tuple[Extent, ...]:
    return tuple(Extent(1, 1, 1, 1, length) for length in lengths)


def _with(design: Design, *sets: str) -> Design:
    """Each set by itself on every small size, and once on a large one."""
    return replace(design, paths=[each(values=sets), *design.paths])


_VECTORS = Design(
    fit=lambda extent, settings: {
        **settings,
        "shape": tuple(length for length in extent.shape if length > 1),
    },
    small=(*_lengths(1024, 1031, 4099), Extent(3, 19, 1, 9, 21)),
    large=(*_lengths(65539), Extent(2, 35, 1, 33, 37)),
    largest=(*_lengths(262147, 1065023), Extent(1, 1, 1, 65539, 3)),
)
NARROWING = replace(
    _with(_VECTORS, "sprinkled", "ties", "near-ties", "subnormal", "sprinkled-nonfinite", "overflow"),
    large_cases=5,
)
# As many as the largest layer of YOLOv3 has weights, and a tail.
_LARGEST_LAYER = [(_lengths(4718599)[0], {"values": "sprinkled"})]
TO_FLOAT16 = replace(NARROWING, real=_LARGEST_LAYER)
WIDENING = replace(_with(_VECTORS, "sprinkled", "subnormal", "sprinkled-nonfinite"), large_cases=3)
FROM_FLOAT16 = replace(WIDENING, real=_LARGEST_LAYER)

CONVERT_WEIGHTS = replace(
    _VECTORS,
    paths=[[{}, {"stored": "float16", "dtype": "float32"}], each(rounding=[None, "tensorrt"])],
    data=[{"values": "ties"}, *({"planted": "overflow", "at": place} for place in ("last", "several"))],
    fit=lambda extent, settings: {**settings, "count": extent.volume},
    work=lambda settings: settings["count"],
    small_cases=3,
    large_cases=3,
)
