import shlex

import numpy as np
import pytest

from conformance.errors import InputError
from conformance.spec.case import Case
from conformance.spec.selection import select
from conformance.spec.suite import load_cases

SUITE = '# größe\n[[cases]]\nop = "upsample"\nstride = ["default", 7]\nscale = 3\nshape = [1, 1, 2, 9]\n'


@pytest.fixture(scope="module")
def built_in():
    return load_cases()


@pytest.fixture
def added(tmp_path, built_in):
    def load(content):
        (tmp_path / "mine.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_cases([tmp_path])[len(built_in) :]

    return load


@pytest.mark.parametrize(
    "text", [SUITE, "\ufeff" + SUITE.replace("\n", " \t\r\n\r\n")], ids=["clean", "windows"]
)
def test_a_table_stands_for_its_combinations(added, text):
    assert [case.id for case in added(text)] == [
        "upsample/scale:3.0/1x1x2x9",
        "upsample/stride:7+scale:3.0/1x1x2x9",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SUITE.replace("upsample", "upsampel"), "unknown op 'upsampel'"),
        (SUITE.replace("scale", "scael"), "no setting `scael`"),
        (SUITE.replace("7", '"seven"'), "`stride` = 'seven'"),
        (SUITE.replace("shape", "#"), "needs `shape`"),
        (SUITE.replace("[[cases]]", "[[cases]"), "line 2"),
        ("format = 2\n" + SUITE, "format"),
        (SUITE.encode("utf-16"), "not UTF-8"),
        ("cases = " + "[" * 5000, "nested too deeply|line 1"),
        (
            SUITE.replace("7", str(list(range(400)))[1:-1]).replace("= 3\n", f"= {list(range(400))}\n"),
            "limit",
        ),
    ],
    ids=range(9),
)
def test_a_bad_suite_is_refused_with_its_cause(added, content, cause):
    with pytest.raises(InputError, match=cause):
        added(content)


def test_an_oversized_tensor_is_refused_before_it_is_drawn():
    with pytest.raises(InputError, match="limit"):
        Case("cost", {"shape": (9999, 9999, 9999, 9)}).call()


def test_ids_need_no_quoting(built_in):
    assert len(built_in) >= 1500
    assert all(shlex.quote(case.id) == case.id for case in built_in)


def test_a_seed_changes_the_data_and_repeats():
    first, again, other = (
        Case("upsample", {"shape": (1, 1, 2, 2)}, seed).call().inputs[0] for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_selection(built_in):
    whole = "upsample/stride:2+scale:0.5/2x2x4x6+built_for:2x2"
    assert [case.id for case in select(built_in, whole)] == [whole]
    chosen = select(built_in, "(upsample or cost) and not backward and built_for")
    assert {case.op for case in chosen} == {"upsample", "cost"}
    for expression in ("a b", "a and", "(", "()", "nonesuch"):
        with pytest.raises(InputError):
            select(built_in, expression)
