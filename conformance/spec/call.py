"""One op with its tensors and options: what a backend runs and the reference answers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from conformance.arrays import Array, Outputs
from conformance.bounds import FLOAT32, Bounded, Expected, Profile
from conformance.bounds.expected import with_typical
from conformance.bounds.profile import FORMATS
from conformance.dialects import DEFAULT_DIALECT, DialectName, arithmetic_of
from conformance.spec.op import Op
from conformance.spec.registry import OPS


@dataclass(frozen=True, eq=False)
class Call:
    name: str
    inputs: tuple[Array, ...]
    given: Mapping[str, Any] = field(default_factory=dict)  # the options and optional tensors not left out
    dialect: DialectName = DEFAULT_DIALECT
    built_for: tuple[int, int] | None = None  # a stateful layer is built at this size, then resized

    @property
    def op(self) -> Op:
        return OPS[self.name]

    @cached_property
    def keywords(self) -> dict[str, Any]:
        return self.op.resolve({**self.given, "dialect": arithmetic_of(self.dialect)})

    @property
    def tensors(self) -> dict[str, Array]:
        """All tensors by name; those of a `*sources` parameter are numbered."""
        *leading, last = self.op.inputs or ("",)
        rest = self.inputs[len(leading) :]
        names = [last] if len(rest) == 1 else [f"{last}{index}" for index in range(len(rest))]
        optional = {name: value for name, value in self.given.items() if isinstance(value, np.ndarray)}
        return dict(zip([*leading, *names], self.inputs, strict=True)) | optional

    def needs(self) -> set[str]:
        """The keywords that differ from their defaults, which an implementation cannot do without."""
        return {
            name
            for name, value in self.keywords.items()
            if isinstance(value, np.ndarray) or value != self.op.default(name, self.keywords)
        }

    def digest(self) -> str:
        """Ties a golden to these very inputs."""
        options = sorted((name, value) for name, value in self.given.items() if name in self.op.options)
        digest = hashlib.sha256(repr((self.name, options, self.dialect, self.built_for)).encode())
        for tensor in self.tensors.values():
            digest.update(f"{tensor.dtype}{tensor.shape}".encode())
            digest.update(tensor.tobytes())
        return digest.hexdigest()[:16]

    def expect(self, profile: Profile = FLOAT32, own: Outputs | None = None) -> dict[str, Expected]:
        """What is right under `profile`, for an implementation whose outputs were `own`."""
        call = replace(self)  # the cache must not hold its owner, or large tensors wait for the collector

        def under(arithmetic: Profile) -> dict[str, Expected]:
            if own is not None and call.op.expect_given:
                return call.op.expect_given(call, arithmetic, own)
            results = call.named(call.op.apply(call.arguments(arithmetic)))
            return {name: call.expected_of(result) for name, result in results.items()}

        if own is not None and self.op.expect_given:
            return with_typical(under, self.arithmetic(profile))
        if profile not in self._expected:
            self._expected[profile] = with_typical(under, self.arithmetic(profile))
        return dict(self._expected[profile])

    @cached_property
    def _expected(self) -> dict[Profile, dict[str, Expected]]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_expected"}

    def expected_of(self, result: Any) -> Expected:
        """A reference sees only bounded values, which do not tell it that the input has a 16-bit type."""
        expected = Expected.of(result, self.dtype)
        if self.op.follows_type or self.op.is_slack:
            expected = replace(expected, slack=self.op.is_slack, is_one_step=self.op.follows_type)
        is_narrow = self.dtype.name in ("float16", "bfloat16") and self.op.takes_bounded(self.op.inputs[0])
        return replace(expected, dtype=self.dtype) if is_narrow and expected.dtype == np.float32 else expected

    @property
    def dtype(self) -> np.dtype[Any]:
        first = self.inputs[0] if self.inputs else None
        return first.dtype if isinstance(first, np.ndarray) else np.dtype(np.float32)

    def arithmetic(self, profile: Profile) -> Profile:
        if self.dtype == np.float64:
            return profile.for_doubles()
        # On a user's own data the profile was chosen with the types in view.
        is_narrow = self.op.follows_type and self.dtype.itemsize == 2 and profile.overflows
        return profile.narrowed_to(FORMATS[self.dtype.name]) if is_narrow else profile

    def arguments(self, profile: Profile) -> dict[str, Any]:
        """The reference's, by name; a `*sources` parameter is a tuple."""

        def prepared(name: str, value: Any) -> Any:
            if isinstance(value, Bounded):
                return replace(value, profile=profile)
            bounded = self.op.takes_bounded(name)
            return Bounded.of(value, profile) if bounded and isinstance(value, np.ndarray) else value

        single = self.op.inputs[:-1] if self.op.takes_sources else self.op.inputs
        named = dict(zip(single, self.inputs, strict=False)) | self.keywords
        arguments = {name: prepared(name, value) for name, value in named.items()}
        for name in self.op.inputs[len(single) :]:
            arguments[name] = tuple(prepared(name, x) for x in self.inputs[len(single) :])
        return arguments

    def named(self, returned: Any) -> dict[str, Any]:
        """Name what a function returned: one output, a sequence of them, or a mapping."""
        if isinstance(returned, Mapping):
            return {str(name): output for name, output in returned.items()}
        outputs = returned if isinstance(returned, tuple | list) else (returned,)
        if (
            len(self.op.outputs or ()) == 1
            and outputs
            and all(isinstance(one, list | float) for one in outputs)
        ):
            outputs = (returned,)  # the rows or elements of the one output
        names = self.op.outputs or tuple(map(str, range(len(outputs))))
        if len(outputs) > len(names):
            raise TypeError(f"returned {len(outputs)} values for the outputs {', '.join(names)}")
        return {name: output for name, output in zip(names, outputs, strict=False) if output is not None}
