"""What darknet's backward ops share: a delta comes in, and adds to the previous layer's."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from conformance.bounds import Bounded
from conformance.errors import InputError
from conformance.spec import Dims, Draw, Pattern, companion
from conformance.spec.registry import REGISTERED


def with_delta(
    forward: Callable[..., Any], output_shape: Callable[..., Dims]
) -> Callable[..., Mapping[str, Any]]:
    """Draw the forward op's tensors and a `delta`; under the setting `onto`, a `previous_delta` too.

    `output_shape` takes the settings that it names.
    """
    op = REGISTERED[forward.__name__]

    def draw_with_delta(
        draw: Draw, *, gradients: Pattern | None, onto: bool, **settings: Any
    ) -> Mapping[str, Any]:
        backward = REGISTERED[f"{op.name}_backward"]
        for name in sorted(op.options.keys() - backward.options.keys() - {"dialect"}):
            if settings[name] is not op.options[name].default:
                raise InputError(f"`{name}` is a setting of {op.name}, but not of {backward.name}")
        tensors = dict(op.draw(draw, **{name: settings[name] for name in op.draw_keywords}))
        shape = output_shape(*(settings[name] for name in inspect.signature(output_shape).parameters))
        pattern = gradients or companion(settings.get("values", "normal"))
        tensors["delta"] = draw.values(pattern, shape)
        if onto:
            tensors["previous_delta"] = draw.values(pattern, op.positional(tensors)[0].shape)
        return tensors

    keyword = inspect.Parameter.KEYWORD_ONLY
    keywords = op.options | op.draw_keywords
    keywords["dialect"] = inspect.Parameter("dialect", keyword)
    keywords["gradients"] = inspect.Parameter("gradients", keyword, default=None, annotation=Pattern | None)
    keywords["onto"] = inspect.Parameter("onto", keyword, default=False, annotation=bool)
    first = inspect.Parameter("draw", inspect.Parameter.POSITIONAL_ONLY)
    draw_with_delta.__signature__ = inspect.Signature([first, *keywords.values()])  # type: ignore[attr-defined]
    return draw_with_delta


def onto(previous_delta: Bounded | None, gradient: Bounded) -> Bounded:
    return gradient if previous_delta is None else previous_delta + gradient
