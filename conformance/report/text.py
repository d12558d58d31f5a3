"""Users' text and numbers, as every report words them."""

import math

from conformance.judge.results import Element, Row

MAX_REASON_CHARACTERS = 600


def printable(text: str) -> str:
    """One line, with control characters, terminal escapes and lone surrogates spelled out."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )


def shortened(reason: str) -> str:
    return reason if len(reason) <= MAX_REASON_CHARACTERS else reason[:MAX_REASON_CHARACTERS] + "..."


def figure(value: float) -> str:
    """A measurement to three digits; NaN stands for one that was not taken."""
    return "–" if math.isnan(value) else f"{value:.3g}"


def ulps(count: float) -> str:
    return f"{count:.2g} ulps" if count < 10 or not count < 1e6 else f"{float(f'{count:.2g}'):,.0f} ulps"


def percent(share: float) -> str:
    """Never 0% or 100% for a part."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def share_of_bound(used: float) -> str:
    if not used > 0:
        return "exact" if used == 0 else "–"
    return percent(used) if used <= 1 else f"{used:.3g}×" if used < 999.5 else ">999×"


def got_and_expected(element: Element) -> tuple[str, str]:
    """Both values, with as many digits as it takes to show how they differ."""
    size, error = abs(element.expected), abs(element.got - element.expected)
    shared_digits = math.ceil(math.log10(size) - math.log10(error)) if 0 < error < size < math.inf else 0
    digits = min(max(shared_digits + 2, 6), 17)
    return f"{element.got:.{digits}g}", f"{element.expected:.{digits}g}"


def output_text(row: Row) -> str:
    """Which output it is. In a model, that is the node, with its type and place in the file."""
    if row.place and row.place.name:
        tensor = f", output {row.output}" if row.output != row.place.name else ""
        tensor = "" if tensor == f", {row.where}" else tensor
        tensor += f", its tensor {row.tensor}" * bool(row.tensor)
        return f"{row.place.unit} {row.place.name}, {row.op}{f', {row.where}' * bool(row.where)}{tensor}"
    return "" if row.output == "output" else row.output  # an op's only output needs no name


def index_text(element: Element) -> str:
    return f"[{', '.join(map(str, element.index))}]"


def location_text(element: Element) -> str:
    # Nine digits tell a float32 coordinate at the edge from its neighbours.
    return "({:.9g}, {:.9g})".format(*element.location) if element.location else ""
