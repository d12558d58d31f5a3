"""A converted model, as a .param file and the .bin beside it, with every blob kept."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import ncnn
import numpy as np

from conformance.arrays import Array
from conformance.backends.ncnn.nets import float32_net
from conformance.errors import InputError
from conformance.files import read_limited
from conformance.graph.capture import QUANTISED, Capture, Recorder

_HALF_TAG = 0x01306B47  # precedes weights that are stored in float16
_EMPTY = -100  # the code for a blob without elements, as when nothing is detected
_C_SUFFIX = re.compile(r"(?<=[0-9]\.)f(?=[\s,])")  # darknet2ncnn writes it
_INT8 = re.compile(r"^(Quantize|Requantize)\s|^(Convolution|InnerProduct)\w*\s.*\s8=[1-9]", re.MULTILINE)


@cache
def _opened(param: Path) -> tuple[ncnn.Net, str, str]:
    text, weights = read_limited(param).decode("utf-8-sig", "replace"), param.with_suffix(".bin")
    net, remark = float32_net(), ""
    if net.load_param_mem(text):
        net, remark = float32_net(), "with numbers such as 2.f read as 2, which this version of ncnn refuses"
        net.load_param_mem(_C_SUFFIX.sub("", text))
    if not net.layers():
        raise InputError(f"{param}: ncnn does not load it; it is damaged, or has a layer of a custom type")
    if len(net.input_names()) != 1:
        raise InputError(f"{param}: has {len(net.input_names())} inputs, and a darknet model has one")
    if net.load_model(str(weights)):
        raise InputError(f"{weights}: too short for {param.name}, or damaged")
    has_halves = _HALF_TAG in np.fromfile(weights, "<u4")
    return net, QUANTISED if _INT8.search(text) else "float16" if has_halves else "float32", remark


def capture_model(param: Path, x: Array, recorder: Recorder) -> Capture:
    """`x` is a batch of one. Outside its light mode ncnn keeps each blob, and computes nothing in place."""
    net, arithmetic, remark = _opened(param)
    item = np.ascontiguousarray(x[0])  # a Mat refers to it, and does not keep it alive

    def run(names: list[str], *, light: bool) -> Iterator[tuple[str, Array]]:
        extractor = net.create_extractor()
        extractor.set_light_mode(light)
        extractor.input(net.input_names()[0], ncnn.Mat(item).clone())

        def extract(name: str) -> tuple[str, Array]:
            code, blob = extractor.extract(name)
            if code and (name not in net.output_names() or code != _EMPTY):
                raise RuntimeError(f"ncnn cannot compute the blob {name!r}: it gives the code {code}")
            return name, np.zeros((1, 0), "f") if blob.empty() else np.array(blob)[None]

        return map(extract, names)

    outputs = {}
    for name, blob in run([one.name for one in net.blobs()], light=False):
        recorder.add(name, blob)
        if name in net.output_names():
            outputs[name] = blob
    return replace(
        recorder.capture(outputs, dict(run(net.output_names(), light=True)), arithmetic), remark=remark
    )
