"""Mutants of a backend's source, each tried only on the cases that reach its line."""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import CodeType

from benchmarks.mutation.choices import Settled
from benchmarks.mutation.edits import Edit, edits_of, swapped
from benchmarks.mutation.trial import SPEC, Probe, Result, first_failure
from conformance.spec.case import Case
from conformance.workers.backend import Backend
from conformance.workers.execution import attempt


@dataclass(frozen=True)
class Subject:
    prefix: str  # of the names of the modules to mutate
    load: Callable[[], Backend]
    # The file also holds other ports, so what this one never runs is not mutated.
    shares_file: bool = False
    left_out: tuple[str, ...] = ()  # modules
    flags: Callable[[], Mapping[str, object]] = dict  # that choose this port, by their name in the source


class SourceMutants:
    def __init__(self, subject: Subject, cases: Sequence[Case]) -> None:
        self._subject = subject
        backend = subject.load()
        # In the order in which their imports finished, so each comes after those that it uses.
        modules = [module for name, module in sys.modules.items() if name.startswith(subject.prefix)]
        self._modules = {module.__file__: module for module in modules}
        settled = Settled(subject.flags())
        self._trees = {
            path: settled.visit(ast.parse(inspect.getsource(module)))
            for path, module in self._modules.items()
        }
        self._code = {path: compile(tree, path, "exec") for path, tree in self._trees.items()}
        self._reaching: dict[str, dict[int, set[Probe]]] = {path: defaultdict(set) for path in self._modules}
        probes = (Probe(case, backend) for case in cases if case.op in backend.ops)
        for probe in probes:
            if probe.original.status == "ran":
                self._trace(backend, probe)

    def __iter__(self) -> Iterator[tuple[str, Callable[[], Result]]]:
        for path, tree in self._trees.items():
            name = self._modules[path].__name__.rpartition(".")[2]
            if name in self._subject.left_out:
                continue
            for edit in edits_of(tree):
                if not self._subject.shares_file or self._probes_on(path, edit):
                    yield f"{name}.{edit.key}", partial(self._try, path, edit)

    def _trace(self, backend: Backend, probe: Probe) -> None:
        def note(frame, event, argument):
            if (lines := self._reaching.get(frame.f_code.co_filename)) is None:
                return None
            lines[frame.f_lineno].add(probe)
            return note

        sys.settrace(note)
        attempt(backend, SPEC, probe.call)
        sys.settrace(None)

    def _probes_on(self, path: str, edit: Edit) -> set[Probe]:
        return set().union(*(self._reaching[path].get(line, ()) for line in edit.lines))

    def _try(self, path: str, edit: Edit) -> Result:
        # A constant of the module runs in no case, and may matter to any that enters the file.
        probes = self._probes_on(path, edit) or set().union(*self._reaching[path].values())
        try:
            with swapped(edit.parent, edit.old, edit.new):
                self._install(path, compile(self._trees[path], path, "exec"))
        except Exception:
            return Result("raised")
        else:
            return first_failure(self._subject.load(), probes)
        finally:
            self._install(path, self._code[path])

    def _install(self, path: str, code: CodeType) -> None:
        """Run the module again, and then those that may have imported from it."""
        paths = list(self._modules)
        for later in paths[paths.index(path) :]:
            exec(code if later == path else self._code[later], vars(self._modules[later]))
