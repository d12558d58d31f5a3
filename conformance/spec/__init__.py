"""What an op, a call, a case, a port and a golden are. No op is defined here."""

from conformance.spec.call import Call
from conformance.spec.case import Case
from conformance.spec.draw import Dims, Draw, Pattern, companion
from conformance.spec.op import Count, Nchw, Op, Shape, Size, derived
from conformance.spec.port import Outcome, Port
from conformance.spec.registry import OPS

__all__ = ["OPS", "Call", "Case", "Op", "Outcome", "Port"]
__all__ += ["Count", "Dims", "Draw", "Nchw", "Pattern", "Shape", "Size", "companion", "derived"]
