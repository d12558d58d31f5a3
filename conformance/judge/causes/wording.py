"""A cause in words."""

from dataclasses import dataclass, replace

from conformance.judge.causes.catalogue import Both, Guess, Suspect
from conformance.judge.causes.resemblance import Resemblance
from conformance.judge.causes.search import Cause
from conformance.judge.results import Row


@dataclass(frozen=True)
class Diagnosis:
    text: str
    cause: str = ""  # the names of the catalogued mistakes that match
    is_complete: bool = False  # it accounts for the lost precision too, so no warning of that is due
    is_remark: bool = False  # on what the row says already, which it follows
    rerun: str = ""

    def applied(self, row: Row) -> Row:
        first, second = (row.diagnosis, self.text) if self.is_remark else (self.text, row.diagnosis)
        text = f"{first.removesuffix('.')}; {second}" if first and second else self.text
        warning = "" if self.is_complete else row.warning
        return replace(row, diagnosis=text, cause=self.cause, warning=warning, rerun=self.rerun or row.rerun)


def diagnosis_of(cause: Cause) -> Diagnosis:
    first, condition = cause.suspects[0], f"; {cause.condition}" * bool(cause.condition)
    if len(cause.suspects) > 1:
        each = " or ".join(f"{one.name} ({_clause(one)})" for one in cause.suspects)
        names = " or ".join(one.name for one in cause.suspects)
        return Diagnosis(f"matches {each}, which these outputs do not tell apart{condition}", names)
    parts = sorted(
        first.parts if isinstance(first, Both) else [first],
        key=lambda one: (isinstance(one, Guess), one.name),
    )
    named = [one for one in parts if not isinstance(one, Guess)]
    text = "; and also ".join(map(_statement, parts)) + condition
    fixes = "".join(f" {one.fix}" for one in named)
    return Diagnosis(f"{text}.{fixes}" if fixes else text, " and ".join(one.name for one in named), not named)


def resemblance_text(found: Resemblance) -> str:
    suspect = found.suspect
    share = "the wrong values" if found.share > 0.99 else f"{found.share:.0%} of the wrong values"
    if isinstance(suspect, Guess):
        return f"{share} are as if {suspect.name}"
    return f"a variant of {suspect.name} ({_clause(suspect)}), which gives {share} but not the whole output"


def _statement(suspect: Suspect) -> str:
    if isinstance(suspect, Guess):
        return f"computes as if {suspect.name}"
    return f"matches {suspect.name}: {_clause(suspect)}"


def _clause(suspect: Suspect) -> str:
    return suspect.does[0].lower() + suspect.does[1:].removesuffix(".")
