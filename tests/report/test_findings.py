from report.made_results import failure, layer, row

from conformance.judge.results import Results
from conformance.report.findings import find


def test_a_wrong_output_is_blamed_once_and_on_the_wrong_backend():
    rows = [
        failure(backend="torch", against="port.py"),
        failure(against="golden:pytorch"),
        failure(),
        row(backend="torch"),
    ]
    (finding,) = find(Results(rows))
    (occurrence,) = finding.occurrences
    assert (finding.backend, occurrence.row.against) == ("port.py", "reference")
    assert occurrence.repeats == ["golden:pytorch", "torch"]


def test_a_failure_that_repeats_none_is_kept():
    rows = [failure(), failure(backend="numpy", against="golden:pytorch"), failure("b", against="torch")]
    kept = [(each.row.case, each.row.against) for found in find(Results(rows)) for each in found.occurrences]
    assert sorted(kept) == [("a", "golden:pytorch"), ("a", "reference"), ("b", "torch")]


def test_one_cause_is_one_finding_with_the_worst_first():
    rows = [
        failure("rare", diagnosis="a shift by one"),
        failure("not finite", max_abs_error=float("inf")),
        failure("mild", max_error_over_bound=2.0),
        failure("worst", max_error_over_bound=9.0),
    ]
    assert [(found.example.case, len(found.occurrences)) for found in find(Results(rows))] == [
        ("worst", 3),
        ("rare", 1),
    ]


def test_each_kind_is_reported_apart():
    rows = [
        row("skipped", "skip"),
        row("partly", unspecified=2),
        row("coarse", warning="11 bits"),
        row("excused", "known"),
        failure("all disputed", disputed=3),
        failure("some disputed", disputed=2),
    ]
    assert [(found.kind, found.example.case) for found in find(Results(rows))] == [
        ("fail", "some disputed"),
        ("disputed", "all disputed"),
        ("known", "excused"),
        ("precision", "coarse"),
        ("unspecified", "partly"),
        ("skip", "skipped"),
    ]


def test_in_a_network_the_first_wrong_layer_leads():
    rows = [failure("net.cfg", op=op, **layer(at)) for at, op in [(10, "a"), (11, "a"), (9, "b")]]
    assert [found.example.output for found in find(Results(rows))] == ["9", "10"]


def test_nodes_follow_the_graph_whatever_their_names():
    rows = [failure("net.onnx", op=name, **layer(at, name, "node")) for at, name in [(1, "/a"), (0, "/z")]]
    results = Results(rows)
    assert [found.example.output for found in find(results)] == ["/z", "/a"]
    assert (results.unit, Results([failure(output="3")]).unit) == ("node", "case")
