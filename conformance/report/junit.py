"""`junit.xml`: a suite for each backend and a test for each row."""

from collections import Counter, defaultdict
from xml.etree import ElementTree

from conformance.judge.results import Results, Row
from conformance.report.summary import detail_lines
from conformance.report.text import printable

# JUnit has no word for a known or unspecified result, and neither is a pass.
_TAGS = {"fail": "failure", "error": "error", "skip": "skipped", "known": "skipped", "unspecified": "skipped"}


def junit_xml(results: Results) -> str:
    tags = _TAGS | {"skip": "failure"} if results.no_skips else _TAGS
    by_backend: defaultdict[str, list[Row]] = defaultdict(list)
    # Without a test of its own, an inconclusive run would be all green where only this file is read.
    doubts = (claim for claim in results.claims if claim.verdict == "inconclusive")
    every = [
        *results.rows,
        *(Row("verdict", "", one.port, "", "", "error", diagnosis=one.sentence) for one in doubts),
    ]
    for row in every:
        by_backend[row.backend].append(row)

    def totals(statuses: list[str]) -> dict[str, str]:
        counts = Counter(map(tags.get, statuses))
        return {
            "tests": str(len(statuses)),
            "failures": str(counts["failure"]),
            "errors": str(counts["error"]),
            "skipped": str(counts["skipped"]),
        }

    overall = totals([row.status for row in every])
    del overall["skipped"]  # Jenkins' xUnit schema allows it on a suite alone
    root = ElementTree.Element("testsuites", overall, name="conformance")
    for backend, rows in by_backend.items():
        counts = totals([row.status for row in rows])
        suite = ElementTree.SubElement(root, "testsuite", counts, name=printable(backend))
        for row in rows:
            _add_test(suite, row, tags.get(row.status))
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _add_test(suite: ElementTree.Element, row: Row, tag: str | None) -> None:
    classname = printable(f"{row.backend}.{row.op}")
    name = printable(f"{row.case} [{row.output} against {row.against}]")
    test = ElementTree.SubElement(suite, "testcase", classname=classname, name=name)
    if tag:
        message = printable(f"{row.status}: {row.diagnosis}" if row.diagnosis else row.status)
        outcome = ElementTree.SubElement(test, tag, message=message)
        if tag != "skipped":
            outcome.text = "\n".join(map(printable, detail_lines(row)))
