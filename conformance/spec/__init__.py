"""What an op, a call, a case and a golden are. No op is defined here."""

from conformance.spec.call import Call
from conformance.spec.op import Op
from conformance.spec.registry import OPS

__all__ = ["OPS", "Call", "Op"]
