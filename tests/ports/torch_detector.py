"""A darknet detector as a torch module, in the forms that real ports take. It computes in `dtype`."""

import torch
import torch.nn.functional as F

from conformance.frameworks.darknet import read_network
from conformance.frameworks.darknet.weights import read_weights

FORMS = ("module", "folded", "stepwise")  # torch's batch norm; folded into the weights; one operator a step
MISTAKES = ("zero-padded maxpool", "epsilon 1e-3", "bilinear upsample")


class Detector(torch.nn.Module):
    def __init__(self, cfg, weights, dtype=torch.float32, form="module", mistake=""):
        super().__init__()
        self.network, self.dtype, self.form, self.mistake = read_network(cfg), dtype, form, mistake
        self.tensors = [
            {name: torch.tensor(array) for name, array in layer.items()}
            for layer in read_weights(weights, self.network)
        ]

    def forward(self, x):
        outputs = {-1: x.to(self.dtype)}
        for layer, tensors in zip(self.network.layers, self.tensors, strict=True):
            inputs = [outputs[source] for source in layer.sources]
            outputs[layer.index] = getattr(self, layer.type)(*inputs, **tensors, **layer.options)
        return tuple(outputs.values())[1:]

    def convolutional(self, x, weights, biases, stride, padding, groups, activation, **rest):
        statistics = [rest[name] for name in ("rolling_mean", "rolling_variance", "scales") if name in rest]
        epsilon = 1e-3 if self.mistake == "epsilon 1e-3" else 1e-5
        if statistics and self.form == "folded":
            gain = statistics[2] / (statistics[1] + epsilon).sqrt()
            weights, biases, statistics = weights * gain.view(-1, 1, 1, 1), biases - statistics[0] * gain, []
        weights, biases, *statistics = (one.to(self.dtype) for one in (weights, biases, *statistics))
        y = F.conv2d(x, weights, None if statistics else biases, stride, padding, groups=groups)
        if statistics and self.form == "stepwise":
            mean, variance, scales, biases = (one.view(-1, 1, 1) for one in (*statistics, biases))
            y = (y - mean) / (variance + epsilon).sqrt() * scales + biases
        elif statistics:
            y = F.batch_norm(y, *statistics, biases, eps=epsilon)
        return {"linear": lambda y: y, "leaky": lambda y: F.leaky_relu(y, 0.1), "mish": F.mish}[activation](y)

    def maxpool(self, x, size, stride, padding, **_):
        fill = 0.0 if self.mistake == "zero-padded maxpool" else -torch.inf
        return F.max_pool2d(F.pad(x, (padding // 2, padding - padding // 2) * 2, value=fill), size, stride)

    def upsample(self, x, stride, **_):
        mode = "bilinear" if self.mistake == "bilinear upsample" else "nearest"
        return F.interpolate(x, scale_factor=float(stride), mode=mode)

    def route(self, *sources, groups=1, group_id=0):
        return torch.cat([source.chunk(groups, 1)[group_id] for source in sources], 1)

    def shortcut(self, x, source, **_):
        return x + source

    def dropout(self, x, **_):
        return x

    def yolo(self, x, classes, scale_x_y=1.0, **_):
        y = x.reshape(x.shape[0], -1, classes + 5, *x.shape[2:])
        centres = y[:, :, :2].sigmoid() * scale_x_y - (scale_x_y - 1) / 2
        return torch.cat([centres, y[:, :, 2:4], y[:, :, 4:].sigmoid()], 2).reshape(x.shape)
