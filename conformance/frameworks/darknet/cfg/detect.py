"""Which darknet a cfg was written for."""

from collections.abc import Iterator, Sequence

from conformance.dialects import DEFAULT_DIALECT, DialectName
from conformance.frameworks.darknet.cfg.forks import ALEXEYAB, FORKS, PJREDDIE, other_fork
from conformance.frameworks.darknet.cfg.sections import Section

_BY_PRECEDENCE: tuple[DialectName, ...] = ("alexeyab", "pjreddie")


def detect_dialect(sections: Sequence[Section]) -> tuple[DialectName, str]:
    """The dialect, and the reason for it.

    The fork's training keys count too: a model trained there expects the fork's batch-norm epsilon.
    """
    # A section outranks a key, since a darknet ignores a foreign key but cannot run a foreign section.
    for dialect in _BY_PRECEDENCE:
        owner = FORKS[dialect]
        for section in sections:
            if section.name in owner.keys and section.name not in other_fork(owner).keys:
                return dialect, f"only {dialect} knows [{section.name}], line {section.line}"
    for section in sections:
        if section.name in PJREDDIE.keys:
            for line, feature in _fork_features(section):
                return "alexeyab", f"only alexeyab knows {feature}, line {line}"
    return DEFAULT_DIALECT, "the cfg uses nothing that only alexeyab knows"


def _fork_features(section: Section) -> Iterator[tuple[int, str]]:
    fork_keys = ALEXEYAB.keys[section.name] - PJREDDIE.keys[section.name]
    values = {key: entry.value for key, entry in section.entries.items()}
    for key, (line, value) in section.entries.items():
        if (section.name, key) == ("rnn", "hidden"):
            # pjreddie's own cfgs carry this key, which it no longer reads.
            if value != values.get("output"):
                yield line, "an [rnn] whose hidden differs from its output"
        elif key in fork_keys:
            yield line, f"{key} in [{section.name}]"
        elif key == "activation" and value in ALEXEYAB.activations - PJREDDIE.activations:
            yield line, f"activation={value}"
        elif (section.name, key, value) == ("net", "policy", "sgdr"):
            yield line, "policy=sgdr"
        elif (section.name, key) == ("shortcut", "from") and _lists_several(value or ""):
            yield line, "a [shortcut] from several layers"


def _lists_several(value: str) -> bool:
    return "," in value.partition("#")[0].partition(";")[0].rstrip(",")
