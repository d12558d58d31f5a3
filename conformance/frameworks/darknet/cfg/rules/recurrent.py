"""Layers that carry a state from one time step to the next."""

from collections.abc import Mapping

from conformance.frameworks.darknet.cfg.network import SHAPELESS, Extent, Option, Tensor, image
from conformance.frameworks.darknet.cfg.rules.site import Plan, Site
from conformance.frameworks.darknet.cfg.rules.weighted import (
    connected_tensors,
    convolution_tensors,
    group_count,
)
from conformance.frameworks.darknet.cfg.rules.windows import side_padding, slide

Sublayers = Mapping[str, tuple[int, int]]  # inputs and outputs by name, in file order


def rnn(site: Site) -> Plan:
    cfg = site.cfg
    outputs = cfg.integer("output", 1, least=1)
    hidden = cfg.integer("hidden", 1, least=1) if cfg.known(hidden=1) else outputs
    options = cfg.known(
        activation=cfg.activation("logistic"),
        shortcut=cfg.flag("shortcut"),
        logistic=cfg.integer("logistic", 0),
    )
    if cfg.flag("shortcut") and not site.arithmetic.rnn_shortcut_works:
        cfg.warn("shortcut has no effect in the GPU code of [rnn]", "shortcut")
    return _connected_cell(site, outputs, _simple_cell(site.input.size, hidden, outputs), options)


def gru(site: Site) -> Plan:
    return _gated_cell(site, site.cfg.fork.gru_sublayers, site.cfg.known(tanh=site.cfg.flag("tanh")))


def lstm(site: Site) -> Plan:
    return _gated_cell(site, site.cfg.fork.lstm_sublayers, {})


def crnn(site: Site) -> Plan:
    cfg = site.cfg
    channels, height, width = site.image()
    filters = cfg.integer("output", cfg.integer("output_filters", 1, least=1), least=1)
    hidden = cfg.integer("hidden", cfg.integer("hidden_filters", 1, least=1), least=1)
    if cfg.fork.crnn_swaps_axes and height != width:
        cfg.warn(f"{cfg.fork.name} swaps [crnn]'s height and width without moving the data")
        height, width = width, height
    source = image(channels, height, width)
    sublayers = _simple_cell(channels, hidden, filters)
    output, options, parameters = _convolutional_cell(site, source, filters, sublayers, "logistic")
    return Plan(output, options, parameters)


def conv_lstm(site: Site) -> Plan:
    cfg = site.cfg
    channels, _, _ = site.image()
    filters = cfg.integer("output", 1, least=1)
    peepholes = dict.fromkeys(("vf", "vi", "vo") if cfg.flag("peephole") else (), (filters, filters))
    if cfg.flag("bottleneck"):
        on_state = {"wf": (2 * filters, filters)}
    else:
        on_state = dict.fromkeys(("wf", "wi", "wg", "wo"), (filters, filters))
    sublayers = peepholes | on_state | dict.fromkeys(("uf", "ui", "ug", "uo"), (channels, filters))
    output, _, parameters = _convolutional_cell(site, site.input, filters, sublayers, "linear")
    return Plan(output, parameters=parameters, refusal="[conv_lstm] is parsed for its shape only")


def history(site: Site) -> Plan:
    channels, height, width = site.image()
    depth = channels * site.cfg.integer("history_size", 4, least=1)
    return Plan(image(depth, height, width), refusal="[history] is parsed for its shape only")


def _simple_cell(inputs: int, hidden: int, outputs: int) -> Sublayers:
    return {"input": (inputs, hidden), "self": (hidden, hidden), "output": (hidden, outputs)}


def _gated_cell(site: Site, names: tuple[str, ...], options: dict[str, Option]) -> Plan:
    outputs = site.cfg.integer("output", 1, least=1)
    sublayers = {name: (site.input.size if name.startswith("u") else outputs, outputs) for name in names}
    return _connected_cell(site, outputs, sublayers, options)


def _connected_cell(site: Site, outputs: int, sublayers: Sublayers, options: dict[str, Option]) -> Plan:
    cfg = site.cfg
    normalized = cfg.flag("batch_normalize")
    parameters = _joined({name: connected_tensors(*sizes, normalized) for name, sizes in sublayers.items()})
    shape = SHAPELESS if cfg.section.name in cfg.fork.shapeless_sections else (outputs, 1, 1)
    return Plan(Extent(shape, outputs), options | {"time_steps": site.time_steps}, parameters)


def _convolutional_cell(
    site: Site, source: Extent, filters: int, sublayers: Sublayers, default_activation: str
) -> tuple[Extent, dict[str, Option], tuple[Tensor, ...]]:
    cfg = site.cfg
    size = cfg.integer("size", 3, least=1)
    stride = cfg.integer("stride", 1, least=1)
    padding = side_padding(cfg, size, cfg.fork.crnn_padding)
    xnor = cfg.flag("xnor")
    groups = group_count(cfg, xnor, *(min(depths) for depths in sublayers.values()))
    normalized = cfg.flag("batch_normalize")
    output = slide(cfg, source, filters, size, (stride, stride), 2 * padding)
    if output.shape[1:] != source.shape[1:]:
        raise cfg.error(f"must keep its height and width for its state, but turns {source} into {output}")
    tensors = {
        name: convolution_tensors(outputs, (outputs, inputs // groups, size, size), normalized)
        for name, (inputs, outputs) in sublayers.items()
    }
    options = cfg.known(
        activation=cfg.activation(default_activation),
        shortcut=cfg.flag("shortcut"),
        stride=stride,
        padding=padding,
        dilation=cfg.integer("dilation", 1, least=1),
        groups=groups,
        xnor=xnor,
    )
    return output, options | {"time_steps": site.time_steps}, _joined(tensors)


def _joined(by_sublayer: Mapping[str, tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    return tuple(
        Tensor(f"{sublayer}.{name}", shape)
        for sublayer, tensors in by_sublayer.items()
        for name, shape in tensors
    )
