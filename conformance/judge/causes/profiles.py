"""The tightest profile under which a port's wrong outputs would be right."""

from collections.abc import Sequence

from conformance.bounds import Profile
from conformance.bounds.profile import parse_profile
from conformance.judge.causes.observations import CallObservation, conforms, speaks_of_the_errors
from conformance.judge.grade import advice_for

_MODIFIERS = ("ftz", "winograd2", "winograd4", "winograd6", "fft")  # the tightest first
_MOST_TRIED = 64


def fitting_profile(wrong: Sequence[CallObservation], profile: Profile) -> str:
    """Advice to declare it, or nothing."""
    tried = wrong[:: len(wrong) // _MOST_TRIED + 1]
    for modifier in _MODIFIERS if tried else ():
        other = parse_profile(f"{profile.name}+{modifier}")
        other = other if profile.overflows else other.without_overflow()
        # A transform leaves all near a NaN unspecified, which explains no error there.
        if all(conforms(one.outputs(), one.expected_under(other)) for one in tried) and any(
            speaks_of_the_errors(one.outputs(), one.expected(), one.expected_under(other)) for one in tried
        ):
            return f"passes under {other.name}; {advice_for(other.name)}"
    return ""
