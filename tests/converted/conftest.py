import numpy as np
import pytest
from PIL import Image

from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.images import image_input
from conformance.jobs.model.plan import ModelPlan
from conformance.jobs.model.run import run_model


def convolution(filters=8, size=3, stride=1, activation="leaky"):
    normalize = int(activation != "linear")
    keys = f"filters={filters}\nsize={size}\nstride={stride}\npad=1\nactivation={activation}\n"
    return f"[convolutional]\nbatch_normalize={normalize}\n{keys}"


def head(mask):
    keys = f"mask={mask}\nanchors=4,6, 9,5, 8,14, 17,12\nnum=4\nclasses=3\nscale_x_y=1.1\n"
    return convolution(16, 1, activation="linear") + "[yolo]\n" + keys


# 0-3 convolutions, 4 shortcut, 5 convolution, 6-9 pools and their route, 10 convolution, 11-12 a head,
# 13 route, 14 upsample, 15 route, 16 convolution, 17-18 a head.
CFG = (
    "[net]\nwidth=32\nheight=32\nchannels=3\n"
    + convolution(stride=2)
    + convolution(stride=2, activation="mish")
    + convolution(size=1)
    + convolution()
    + "[shortcut]\nfrom=-3\nactivation=linear\n"
    + convolution(stride=2)
    + "[maxpool]\nsize=2\nstride=1\n[route]\nlayers=-2\n"
    + "[maxpool]\nsize=3\nstride=1\n[route]\nlayers=-1,-3,-4\n"
    + convolution()
    + head("2,3")
    + "[route]\nlayers=-3\n[upsample]\nstride=2\n[route]\nlayers=-1,4\n"
    + convolution()
    + head("0,1")
)


class Detector:
    """A small detector with seeded weights, and photos for it."""

    def __init__(self, folder):
        self.cfg, self.weights, self.photos = (
            folder / "small.cfg",
            folder / "model.weights",
            folder / "photos",
        )
        self.files = self.cfg, self.weights
        self.cfg.write_text(CFG)
        run_model(ModelPlan(self.cfg, save_inputs=folder))
        self.photos.mkdir()
        for index, shape in enumerate([(45, 70, 3), (64, 40, 3), (50, 50, 3)]):
            Image.fromarray(np.random.default_rng(index).integers(0, 256, shape, "u1")).save(
                self.photos / f"{index}.png"
            )
        self.photo = self.photos / "0.png"
        self.x = self.input_of(self.photo)

    def input_of(self, photo):
        return image_input(photo, read_network(self.cfg))

    def check(self, *ports, **fields):
        return run_model(ModelPlan(*self.files, **{"input": self.photo, "dumps": ports} | fields))


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    return Detector(tmp_path_factory.mktemp("detector"))


@pytest.fixture
def dump(tmp_path):
    """Save tensors as an .npz, under names that say nothing."""

    def save(*tensors):
        np.savez(tmp_path / "port.npz", **{f"t{index}": np.asarray(one) for index, one in enumerate(tensors)})
        return tmp_path / "port.npz"

    return save
