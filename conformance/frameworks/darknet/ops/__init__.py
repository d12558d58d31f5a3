"""darknet's layers, boxes and images."""

from functools import partial

from conformance.spec.registry import op

darknet_op = partial(op, source="darknet", has_dialects=True)
