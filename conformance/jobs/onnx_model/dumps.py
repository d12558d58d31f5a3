"""A dump of a run from any runtime: tensors under the names that they have in the model."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from conformance.arrays import Array, Outputs
from conformance.errors import InputError
from conformance.frameworks.onnx.model import Model
from conformance.frameworks.onnx.shapes import inferred_shapes
from conformance.jobs.onnx_model.tensor_files import NamedTensors
from conformance.wording import counted, listed, quote, suggestion


@dataclass(frozen=True, eq=False)
class Dump(Mapping[str, Array]):
    """The nodes' outputs. One that was saved flat gets its shape back, where the model decides that."""

    tensors: NamedTensors
    shapes: Mapping[str, tuple[int, ...]]

    def __getitem__(self, name: str) -> Array:
        return self.tensors[name].reshape(self.shapes[name])

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


def by_model_names(tensors: NamedTensors, model: Model) -> tuple[NamedTensors, list[str]]:
    """Also a note on the keys that the model does not have. A key may be a name made fit for a file."""
    known, alike = {*model.producers, *model.inputs, *model.weights}, defaultdict[str, list[str]](list)
    for name in known - tensors.keys():
        alike[_plain(name)].append(name)
    uses = Counter(map(_plain, tensors.keys() - known))
    renamed = {plain: names[0] for plain, names in alike.items() if len(names) == uses[plain] == 1}
    members = {
        key if key in known else renamed.get(_plain(key), key): one for key, one in tensors.members.items()
    }
    if len(model.outputs) == 1 and list(members) == [""]:
        members = {model.outputs[0]: ""}
    unknown = [key for key in members if key not in known]
    if not members.keys() & model.producers.keys():
        hint = f": not {quote(unknown[0])}{suggestion(unknown[0], model.producers)}" if unknown else ""
        raise InputError(
            f"{tensors.path}: none of its keys names the output of a node of {model.path.name}{hint}"
        )
    names = listed(list(map(quote, unknown)), 3)
    note = f"{tensors.path.name}: the model has no tensor for {counted(len(unknown), 'key')}: {names}"
    return NamedTensors(tensors.path, members, tensors.archive), [note] * bool(unknown)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")


def dump_of(tensors: NamedTensors, model: Model, inputs: Outputs) -> Dump:
    needed = (name for index in model.needed_for(model.outputs) for name in model.nodes[index].output)
    shapes = {name: tensors.header(name).shape for name in needed if name and name in tensors}
    if any(len(shape) == 1 for shape in shapes.values()):
        for name, right in inferred_shapes(model, inputs).items():
            if shapes.get(name) == (math.prod(right),):
                shapes[name] = right
    return Dump(tensors, shapes)
