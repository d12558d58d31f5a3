"""PyTorch's own samples for each op pass, and fail when scaled."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from conformance import assert_conforms
from conformance.spec import OPS

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

# affine_grid has no samples.
NAMES = [name.removeprefix("torch.") for name in OPS if name.startswith("torch.") and "affine" not in name]
# 1% is under three roundings of bfloat16, which a few values cannot show.
SCALES = {"float32": 1.01, "float64": 1.01, "float16": 1.01, "bfloat16": 1.03}
FEW = 3  # so few 16-bit outputs may all be ones where terms cancel


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    path = tmp_path_factory.mktemp("opinfo") / "samples.pickle"
    subprocess.run([sys.executable, Path(__file__).with_name("opinfo_samples.py"), path, *NAMES], check=True)
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize("dtype", SCALES)
def test_samples_pass_and_fail_when_scaled(samples, dtype, monkeypatch):
    monkeypatch.setattr("conformance.api._explained", lambda *_: [])  # the search for a cause takes time
    missed, rejected = [], set()
    for name in NAMES:
        function = getattr(torch if name.endswith(("softmax", "matmul")) else torch.nn.functional, name)
        for inputs, options in samples[name, dtype]:
            if options.get("dropout_p"):
                continue
            # On copies, since training updates the running statistics and `inplace` the input.
            result = function(*copy.deepcopy(inputs), **copy.deepcopy(options))
            output, *others = result if isinstance(result, tuple) else [result]
            if output.itemsize == 2 and options.get("mode") == "area" and output.ndim == 5:
                continue  # torch keeps this running sum in the input's type
            assert_conforms(function, result, *inputs, **options)
            if output.nan_to_num(0, 0, 0).any() and (output.itemsize > 2 or output.numel() > FEW):
                try:
                    assert_conforms(function, (output * SCALES[dtype], *others), *inputs, **options)
                    missed.append((name, output.shape, options))
                except AssertionError:
                    rejected.add(name)
    assert (missed, rejected) == ([], set(NAMES))
