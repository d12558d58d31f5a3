import pytest

from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model

CONVOLUTION = "[convolutional]\nbatch_normalize=1\nfilters=16\nsize=3\npad=1\nactivation=leaky\n"
# Layers: 0-1 convolutions, 2 maxpool, 3-6 convolutions, 7 upsample, 8 route, 9 convolution.
CFG = (
    "[net]\nbatch=64\nsubdivisions=8\nwidth=12\nheight=8\nchannels=3\n"
    + CONVOLUTION * 2
    + "[maxpool]\nstride=2\n"
    + CONVOLUTION * 4
    + "[upsample]\n[route]\nlayers=-1,1\n[convolutional]\nfilters=6\nactivation=linear\n"
)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A small model with seeded weights, and the reference's dump of it."""
    folder = tmp_path_factory.mktemp("model")
    (folder / "small.cfg").write_text(CFG)
    run_model(ModelPlan(folder / "small.cfg", save=folder / "reference.npz", save_inputs=folder))
    return folder


@pytest.fixture
def check(saved):
    def run(**fields):
        files = {"cfg": saved / "small.cfg", "weights": saved / "model.weights", "input": saved / "input.npy"}
        return run_model(ModelPlan(**files | fields))

    return run
