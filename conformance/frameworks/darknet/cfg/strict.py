"""hank-ai's parser, which takes comments after values and stops at whatever it does not understand."""

import re
from collections.abc import Collection, Sequence

from conformance.dialects import DialectName
from conformance.frameworks.darknet.cfg.forks import FORKS, Fork
from conformance.frameworks.darknet.cfg.network import Layer, Shape
from conformance.frameworks.darknet.cfg.sections import (
    ALIASES,
    CfgError,
    Entry,
    Section,
    Warnings,
    lines_of,
    split_sections,
    start_section,
)
from conformance.wording import quote, suggestion

_HEADER = re.compile(r"\[(.+)\]")
_ASSIGNMENT = re.compile(r"([^#= \t]+)[ \t]*=([^#]+)")
_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)")
_REAL_TOKEN, _INTEGER_TOKEN = re.compile(r"[-.0-9]+"), re.compile(r"[-0-9]+")
_LISTS = {
    **dict.fromkeys(("anchors", "scales", "seq_scales"), _REAL_TOKEN),
    **dict.fromkeys(("counters_per_class", "from", "layers", "mask", "steps"), _INTEGER_TOKEN),
}
_PATHS = ("map", "tree")
_IOU_KINDS = ("iou", "giou", "mse", "diou", "ciou")
_CHOICES = {
    "iou_loss": _IOU_KINDS,
    "iou_thresh_kind": _IOU_KINDS,
    "nms_kind": ("default", "greedynms", "diounms", "cornersnms"),
    "weights_normalization": ("none", "relu", "avg_relu", "softmax"),
    "weights_type": ("none", "per_feature", "per_channel"),
    "yolo_point": ("center", "left_top", "right_bottom"),
}
# Keys of [net] that only these policies read.
_POLICY_KEYS = {
    "gamma": ("exp", "sigmoid"),
    "scale": ("step",),
    "step": ("step", "sigmoid"),
    **dict.fromkeys(("steps", "scales", "seq_scales"), ("steps", "sgdr")),
}
_ADAM_KEYS = ("B1", "B2", "eps")
_PRODUCTS = ("sam", "scale_channels")
_SIZE_STEP = 32


def read_sections(text: str, dialect: DialectName | None, warnings: Warnings) -> list[Section]:
    if dialect and FORKS[dialect].is_strict:
        return _strict_sections(text, FORKS[dialect], warnings)
    return split_sections(text, warnings)


def _strict_sections(text: str, fork: Fork, warnings: Warnings) -> list[Section]:
    """With each value rewritten as the other darknets would have to be given it."""
    sections: list[Section] = []
    for number, line in enumerate(map(str.strip, lines_of(text)), start=1):
        if header := _HEADER.match(line):
            start_section(sections, ALIASES.get(header[1], header[1]), number)
        elif assignment := _ASSIGNMENT.match(line):
            if not sections:
                raise CfgError(number, f"{quote(line)} stands before the first section, [net]")
            section, key = sections[-1], assignment[1]
            if key in section.entries:
                raise _stop(
                    fork, number, f"the duplicate key {quote(key)}, first at line {section.entries[key].line}"
                )
            section.entries[key] = Entry(number, assignment[2].strip())
            section.key_lines.add(number)
        elif line and line[0] not in "#;":
            warnings.add(number, f"{fork.name} passes over {quote(line)}: it is no section and no key=value")
    for section in (one for one in sections if one.name in fork.keys):
        for key, (number, value) in section.entries.items():
            section.entries[key] = Entry(number, _value(section, key, value or "", fork, warnings))
        _check_needs(section, fork)
    return sections


def check_input_size(layers: Sequence[Layer], shape: Shape, line: int, fork: Fork) -> None:
    if (
        fork.is_strict
        and layers[-1].type in ("yolo", "region")
        and any(side % _SIZE_STEP for side in shape[1:])
    ):
        raise _stop(fork, line, f"a detector whose width or height is no multiple of {_SIZE_STEP}")


def _value(section: Section, key: str, text: str, fork: Fork, warnings: Warnings) -> str | None:
    line, known = section.entries[key].line, fork.keys[section.name]
    if key not in known:
        hint = ": only # starts a comment" if key.startswith(";") else suggestion(key, known)
        raise _stop(fork, line, f"the unused key {quote(key)} in [{section.name}]{hint}")
    if (choices := _choices(section, key, fork)) is not None:
        if text not in choices:
            raise _stop(fork, line, f"{key}={quote(text)} in [{section.name}]{suggestion(text, choices)}")
        return text
    if key in _PATHS:
        return text or None
    is_list = key in _LISTS and section.name not in _PRODUCTS
    looks_numeric = _REAL_TOKEN.fullmatch(text)
    if (looks_numeric or not is_list) and not (looks_numeric and _NUMBER.match(text)):
        raise _stop(fork, line, f"{key}={quote(text)}: a number has only digits, a point and a minus sign")
    if not is_list:
        return text
    items = []
    for token in _LISTS[key].findall(text):
        if not (number := _NUMBER.match(token)):
            break
        items.append(number[0])
    if items != text.replace(",", " ").split():
        warnings.add(line, f"{key}: {fork.name} reads {quote(text)} as {quote(','.join(items))}")
    return ",".join(items) or None


def _choices(section: Section, key: str, fork: Fork) -> Collection[str] | None:
    activations = fork.activations - {"swish", "mish"} if section.name in _PRODUCTS else fork.activations
    return {**_CHOICES, "activation": activations, "policy": fork.policies, "type": fork.cost_types}.get(key)


def _check_needs(section: Section, fork: Fork) -> None:
    """A key counts as unused, too, if the setting that reads it is off."""
    if section.name != "net":
        return
    values = {key: entry.value for key, entry in section.entries.items()}
    policy, adam = values.get("policy", "constant"), _NUMBER.match(values.get("adam") or "0")
    for key, (line, _) in section.entries.items():
        if policy not in _POLICY_KEYS.get(key, (policy,)):
            raise _stop(fork, line, f"{key}, which is unused under policy={policy}")
        if key in _ADAM_KEYS and not (adam and abs(float(adam[0])) >= 1):
            raise _stop(fork, line, f"{key}, which is unused without adam=1")
    if policy == "steps" and not (values.get("steps") and values.get("scales")):
        raise _stop(fork, section.entries["policy"].line, "policy=steps without steps and scales")


def _stop(fork: Fork, line: int, fault: str) -> CfgError:
    return CfgError(line, f"{fork.name} stops at {fault}")
