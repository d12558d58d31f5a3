"""Save torch's OpInfo samples, by op and type. A script, since importing them freezes torch's flags."""

import pickle
import sys
from collections import defaultdict
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db

MOST_SAMPLES = 100  # max_pool2d alone has 1,440

path, *names = sys.argv[1:]
samples = defaultdict(list)
for info in op_db:
    name = info.name.removeprefix("nn.functional.")
    for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        if name in names and dtype in info.supported_dtypes("cpu"):
            found = [((one.input, *one.args), one.kwargs) for one in info.sample_inputs("cpu", dtype)]
            samples[name, str(dtype).removeprefix("torch.")] += found[:: len(found) // MOST_SAMPLES | 1]
Path(path).write_bytes(pickle.dumps(samples))
