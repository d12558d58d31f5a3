"""Mistakes in darknet's upsample layer."""

from conformance.mistakes.entries import Result, Right, mistake


@mistake("upsample", "upsample_backward")
def up_scale_ignored(right: Right, scale: float) -> Result:
    """Ignores `scale`.

    Multiply every value by `scale`, in both directions.
    """
    return right(scale=1.0) if scale != 1 else None


@mistake("upsample")
def up_reverse_averages(right: Right, stride: int) -> Result:
    """Averages each block where the stride is negative.

    Sum the block without dividing.
    """
    return right() / stride**2 if stride < -1 else None
