"""Numbers as C reads and divides them."""

import re
from array import array

INT_MAX = 2**31 - 1
_LONG_DIGITS = 19

_INTEGER = re.compile(r"[\v\f]*([+-]?)([0-9]+)")
_REAL = re.compile(
    r"""[\v\f]* (?P<number> [+-]? (?:
        (?P<hexadecimal> 0x (?: [0-9a-f]+ (?:\.[0-9a-f]*)? | \.[0-9a-f]+ ) (?: p[+-]?[0-9]+ )? )
        | (?: [0-9]+ (?:\.[0-9]*)? | \.[0-9]+ ) (?: e[+-]?[0-9]+ )?
        | inf (?:inity)? | nan ))""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def atoi(text: str) -> int:
    """glibc's: the leading digits, saturated to 64 bits and then wrapped to 32."""
    match = _INTEGER.match(text)
    if not match:
        return 0
    digits = match[2].lstrip("0")[: _LONG_DIGITS + 1] or "0"
    saturated = max(-(2**63), min(2**63 - 1, int(match[1] + digits)))
    return (saturated + 2**31) % 2**32 - 2**31


def atof(text: str) -> tuple[float, str]:
    """The leading number, and the text that C leaves unread."""
    match = _REAL.match(text)
    if not match:
        return 0.0, text
    number = match["number"]
    try:
        value = float.fromhex(number) if match["hexadecimal"] else float(number)
    except OverflowError:
        value = float("-inf" if number.startswith("-") else "inf")
    return value, text[match.end() :]


def to_float32(value: float) -> float:
    return array("f", [value])[0]


def divide(numerator: int, denominator: int) -> int:
    """Integer division toward zero."""
    quotient = abs(numerator) // abs(denominator)
    return quotient if (numerator < 0) == (denominator < 0) else -quotient
