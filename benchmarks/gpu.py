"""Everything that needs a GPU: record torch's CUDA goldens, run the gate, and time the kernels beside torch.

python benchmarks/gpu.py [--out DIR] [--timings-only]
"""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.nn import functional

from conformance.backends.cupy.grid_sample import grid_sample, grid_sample_backward
from conformance.backends.cupy.runtime import DeviceArray, download, upload, using
from conformance.backends.cupy.runtime.gpu import Gpu
from conformance.backends.cupy.upsample import upsample, upsample_backward
from conformance.workers.backend import Unavailable

SHAPE = (8, 64, 256, 256)
ROUNDS, CALLS_PER_ROUND = 7, 5
TORCH_MODES = {"bilinear": 0, "nearest": 1, "bicubic": 2}

# A name, our op and torch's.
Contest = tuple[str, Callable[[], object], Callable[[], object]]


def drawn(*shape: int) -> tuple[DeviceArray, torch.Tensor]:
    return on_both(torch.randn(shape))


def on_both(tensor: torch.Tensor) -> tuple[DeviceArray, torch.Tensor]:
    return upload(tensor.numpy()), tensor.cuda()


def upsample_contests() -> Iterator[Contest]:
    batch, channels, height, width = SHAPE
    x, their_x = drawn(*SHAPE)
    delta, their_delta = drawn(batch, channels, 2 * height, 2 * width)
    yield (
        "upsample ×2",
        partial(upsample, x, stride=2, scale=1.0),
        partial(functional.interpolate, their_x, scale_factor=2),
    )
    yield (
        "upsample ×2, backward",
        partial(upsample_backward, x, delta, previous_delta=None, stride=2, scale=1.0),
        partial(torch.ops.aten.upsample_nearest2d_backward, their_delta, delta.shape[2:], SHAPE),
    )


def grid_sample_contests() -> Iterator[Contest]:
    batch, _, height, width = SHAPE
    x, their_x = drawn(*SHAPE)
    delta, their_delta = drawn(*SHAPE)
    rotation = torch.tensor([[0.98, -0.17, 0.0], [0.17, 0.98, 0.0]]).expand(batch, 2, 3)
    grids = {
        "rotated": functional.affine_grid(rotation, list(SHAPE), align_corners=False),
        "random": torch.rand(batch, height, width, 2) * 2 - 1,
    }
    for kind, points in grids.items():
        grid, their_grid = on_both(points)
        for mode, code in TORCH_MODES.items():
            options = {"mode": mode, "padding_mode": "zeros", "align_corners": False}
            yield (
                f"grid_sample {mode}, {kind} grid",
                partial(grid_sample, x, grid, **options),
                partial(torch.ops.aten.grid_sampler_2d, their_x, their_grid, code, 0, False),
            )
            their_arguments = (their_delta, their_x, their_grid, code, 0, False, [True, True])
            yield (
                f"grid_sample {mode}, {kind} grid, backward",
                partial(grid_sample_backward, x, grid, delta, **options),
                partial(torch.ops.aten.grid_sampler_2d_backward, *their_arguments),
            )


def milliseconds(op: Callable[[], object]) -> float:
    """The median, by events on the default stream, which both sides use. It includes allocation."""
    times = []
    for _ in range(ROUNDS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        op()  # keeps the device busy while the timed calls are queued
        start.record()
        for _ in range(CALLS_PER_ROUND):
            op()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / CALLS_PER_ROUND)
    return statistics.median(times)


def relative_difference(ours, theirs) -> float:
    """Shows that the two sides did the same work."""
    if isinstance(ours, tuple):
        return max(map(relative_difference, ours, theirs))
    difference = (torch.from_numpy(download(ours)).cuda() - theirs).norm()
    return float(difference / theirs.norm()) if difference else 0.0


def print_timings(gpu: Gpu) -> None:
    print(f"\n{gpu.name}; {gpu.version}; torch {torch.__version__}; input {'×'.join(map(str, SHAPE))}\n")
    print("| op | cupy, ms | torch, ms | ratio | relative difference |\n|---|---|---|---|---|")
    torch.manual_seed(0)
    with using(gpu):
        for contests in (upsample_contests, grid_sample_contests):
            for name, ours, theirs in contests():
                difference = relative_difference(ours(), theirs())
                our_time, their_time = milliseconds(ours), milliseconds(theirs)
                ratio = our_time / their_time
                print(f"| {name} | {our_time:.3f} | {their_time:.3f} | {ratio:.2f} | {difference:.0e} |")


def conformance(*arguments: str) -> int:
    return subprocess.run([sys.executable, "-m", "conformance", *arguments]).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", default="reports/latest", help="the folder for the gate's reports")
    parser.add_argument("--timings-only", action="store_true")
    arguments = parser.parse_args()
    try:
        gpu = Gpu()
    except Unavailable as error:
        parser.exit(2, f"{error}\n")
    if not torch.cuda.is_available():
        parser.exit(2, "torch finds no CUDA device\n")
    statuses = [0]
    if not arguments.timings_only:
        statuses.append(conformance("record", "pytorch-cuda"))
        statuses.append(conformance("run", "-b", "cupy", "-b", "torch-cuda", "--out", arguments.out))
    print_timings(gpu)
    return max(statuses, key=abs)


if __name__ == "__main__":
    sys.exit(main())
