import json
import re
from importlib.resources import files

import numpy as np
import pytest

from conformance.errors import InputError
from conformance.frameworks.float16.rounding import FLOAT16, narrow
from conformance.jobs.init import write_backend
from conformance.jobs.sweep.block import sweep_block
from conformance.jobs.sweep.mismatches import MAX_RANGES, Range, compare, merged
from conformance.jobs.sweep.run import parse_range, run_sweep
from conformance.jobs.sweep.staircase import PATTERNS, staircase
from conformance.jobs.sweep.summary import sweep_json, sweep_text
from conformance.workers.backend import BackendSpec
from conformance.workers.pool import WorkerSettings

ONE = 0x3F800000


def test_the_two_tables_differ_as_was_measured():
    """benchmarks/table_hashes.py checks their hashes, which takes over a minute."""
    measured = json.loads((files("conformance.references") / "tensorrt" / "half_vectors.json").read_text())
    ieee, tensorrt = staircase("ieee"), staircase("tensorrt")
    starts = np.union1d(ieee.starts, tensorrt.starts)
    lengths = np.diff(starts, append=PATTERNS)
    even, away = (stairs.halves[stairs.steps_of(starts)].view(np.float16) for stairs in (ieee, tensorrt))
    differs = (even != away) & ~np.isnan(even)
    masks = {
        "nan_patterns": np.isnan(even),
        "non_nan_differing_from_ieee": differs,
        "differing_in_subnormal_range": differs & (abs(even) < 2.0**-14),
        "non_nan_rejected": np.isinf(away) & ~np.isnan(even),
        "nan_to_infinity": np.isinf(away) & np.isnan(even),
    }
    assert {name: lengths[mask].sum() for name, mask in masks.items()}.items() <= measured[
        "full_sweep"
    ].items()


@pytest.mark.parametrize("rounding", ["ieee", "tensorrt"])
def test_the_staircase_and_the_reference_agree_at_both_ends_of_every_step(rounding):
    stairs = staircase(rounding)
    for ends in (stairs.starts, np.append(stairs.starts[1:], PATTERNS) - 1):
        halves = narrow(ends.astype(np.uint32).view(np.float32), FLOAT16, rounding)
        is_nan = np.isnan(stairs.halves.view(np.float16))
        assert np.array_equal(np.isnan(halves), is_nan)
        assert np.array_equal(halves.view(np.uint16)[~is_nan], stairs.halves[~is_nan])


@pytest.mark.parametrize(
    ("pattern", "half", "kind"),
    [
        (0x7F800001, 0x7C00, "NaN becomes infinite"),
        (0xFFFFFFFF, 0x0000, "NaN becomes finite"),
        (0x7F800000, 0x7E00, "becomes NaN"),
        (0x80000000, 0x0000, "zero has the wrong sign"),
        (ONE, 0xBC00, "wrong sign"),
        (0x477FF000, 0x7BFF, "stays finite"),
        (0x477FEFFF, 0x7C00, "overflows too early"),
        (0x33000000, 0x0001, "tie rounded away from zero"),
        (0x33800000, 0x0000, "subnormal flushed to zero"),
        (ONE + 0x3000, 0x3C01, "tie rounded toward zero"),
        (ONE + 0x1001, 0x3C00, "one step too small"),
        (ONE + 0x0FFF, 0x3C01, "one step too large"),
        (0x00000000, 0x1234, "wrong value"),
    ],
)
def test_one_wrong_value_is_found_and_named(pattern, half, kind):
    start = pattern >> 14 << 14
    got = narrow((np.arange(1 << 14, dtype=np.uint32) + start).view(np.float32), FLOAT16).view(np.uint16)
    assert not compare(start, got, staircase("ieee"))
    got[pattern - start] = half
    (((named, _), (found,)),) = compare(start, got, staircase("ieee")).items()
    assert (named, found.first, found.last, found.count, found.got) == (kind, pattern, pattern, 1, half)


def test_noise_is_counted_exactly_in_a_few_ranges():
    random, total, wrong = np.random.default_rng(0), {}, 0
    for start in range(ONE, ONE + (1 << 18), 1 << 15):
        got = random.integers(0x3BF0, 0x3C30, 1 << 15).astype(np.uint16)
        right = (np.arange(got.size, dtype=np.uint32) + start).view(np.float32).astype(np.float16)
        wrong += np.count_nonzero(got != right.view(np.uint16))
        total = merged(total, compare(start, got, staircase("ieee")))
    assert sum(one.count for ranges in total.values() for one in ranges) == wrong
    assert max(map(len, total.values())) <= MAX_RANGES


@pytest.fixture
def port(tmp_path):
    def write(body):
        path = tmp_path / "port.py"
        prelude = "import os, time\nimport numpy as np\ndef to_float16(x):\n    half = x.astype('f2')\n"
        path.write_text(f"{prelude}    {body}\n    return half\n")
        return BackendSpec(str(path))

    return write


def test_a_range_is_joined_across_chunks(port):
    tally = sweep_block(port("half[:] = 0"), "ieee", range(ONE - 5, ONE + (3 << 20)))
    assert tally.mismatches == {
        ("wrong value", False): [Range(ONE - 5, ONE + (3 << 20) - 1, (3 << 20) + 5, 0, 0x3C00)]
    }


def test_declining_nan_skips_nothing_else(port):
    spec = port("if np.isnan(x).any(): raise NotImplementedError('no NaN')")
    tally = sweep_block(spec, "ieee", range(0x7F800000 - 9, 0x7F800000 + 21))
    assert (tally.checked, tally.skipped, tally.skip_reason) == (10, 20, "no NaN")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("os.abort()", "crashed with SIGABRT"),
        ("time.sleep(60)", "did not finish"),
        ("1 / 0", "ZeroDivisionError: division by zero (port.py, line 5)"),
        ("half = x", "returned float32 (10,), not float16 (10,)"),
    ],
)
def test_a_broken_converter_is_reported(port, body, cause):
    timeout = 0.2 if "sleep" in body else 60
    report = json.loads(sweep_json(run_sweep(port(body), WorkerSettings(1, timeout), patterns=range(10))))
    assert not report["conforms"]
    assert report["error"].startswith("on 0x00000000-0x00000009: ")
    assert cause in report["error"]


def test_a_sweep_that_compares_nothing_is_refused(port):
    with pytest.raises(InputError, match="does not take rounding"):
        run_sweep(port("pass"), WorkerSettings(1), "tensorrt", range(10))
    with pytest.raises(InputError, match="cannot load"):
        run_sweep(BackendSpec("absent.py"), WorkerSettings(1))


@pytest.mark.parametrize("text", ["", "5", "9-3", "0-100000000", "one-two"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(InputError, match="--range"):
        parse_range(text)


def test_the_command_names_the_one_wrong_input(cli, port):
    spec = port("half[x == np.float32(1.2345)] = 1.25")
    done = cli("sweep", "-b", spec.source, "--range", "3f800000-3fffffff", "-j", 1)
    assert done.returncode == 1
    assert "0x3f9e0419 (1.23450005) gives 0x3d00 (1.25), expected 0x3cf0 (1.234375)" in done.stdout
    assert "8,388,608 of 8,388,608 inputs checked, 1 wrong" in done.stdout


def test_a_refusal_is_one_line_while_workers_are_still_starting(cli, tmp_path):
    (tmp_path / "port.py").write_text("def upsample(x): ...")
    result = cli("sweep", "-b", "port.py", "-j", 8)
    assert (result.returncode, result.stderr) == (2, "conformance: port.py has no to_float16\n")


def swept(spec, text, **options):
    return run_sweep(spec, WorkerSettings(1), patterns=parse_range(text), **options)


TAIL = "tail = slice(len(x) // 16 * 16, None); bits = x.view('u4')[tail]; half[tail]"
HEAD = "head = slice(-x.ctypes.data % 32 // 4); bits = x.view('u4')[head]; half[head]"


@pytest.mark.parametrize(
    ("body", "patterns", "kind"),
    [
        (f"{TAIL} = (bits + (bits % 8192 == 4096)).view('f4')", "3f800000-3f8fffff", "tie rounded away"),
        (f"{HEAD} = (bits - (bits % 8192 == 4096)).view('f4')", "bf800000-bf8fffff", "tie rounded toward"),
        (f"{TAIL}[abs(half[tail]) < 2**-14] = 0", "38700000-388fffff", "subnormal flushed"),
        (f"{TAIL}[x[tail] > 65504] = np.inf", "47700000-477fffff", "overflows too early"),
        (f"{HEAD}[x[head] == 65520] = 65504", "47700000-477fffff", "stays finite"),
        (
            "half[(x.view('u4') == 0x7F800001) & (len(x) < 4)] = np.inf",
            "7f800000-7f8fffff",
            "NaN becomes inf",
        ),
        ("half[-1] = half[-2] if len(x) % 8 == 5 else half[-1]", "3f800000-3f8fffff", "wrong value"),
    ],
)
def test_a_mistake_outside_the_vector_loop_fails_and_so_does_its_rerun(port, body, patterns, kind):
    spec = port(body)
    tally = sweep_block(spec, "ieee", parse_range(patterns))
    (name, *_) = [name for name in tally.misplaced if name.startswith(kind)]
    assert not tally.mismatches
    found = tally.misplaced[name]
    assert sweep_block(spec, "ieee", found.patterns).misplaced[name] == found


def test_the_rerun_of_one_input_still_reaches_the_vector_loop(port):
    spec = port("half[: len(x) // 8 * 8][x[: len(x) // 8 * 8] == np.float32(1.2345)] = 1.25")
    (rerun,) = re.findall(r"rerun: .* --range (.*)", sweep_text(swept(spec, "3f900000-3f9fffff")))
    again = swept(spec, rerun)
    assert (rerun, again.verdict) == ("0x3f9e0419-0x3f9e0419", "fails")
    assert "expected 0x3cf0 (1.234375), at index 0 of a call of length 131" in sweep_text(again)
    assert json.loads(sweep_json(again))["mismatches"][0]["call"] == {"length": 131, "offset": 0, "index": 0}


def test_declining_ordinary_inputs_is_inconclusive_and_the_range_offered_settles_it(cli, port):
    spec = port("if not 1 <= x[0] < 1.25: raise NotImplementedError('not yet')")
    done = cli("sweep", "-b", spec.source, "--range", "3f000000-3fffffff", "-j", 1, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], report["conforms"]) == (3, "inconclusive", False)
    assert report["sentence"].endswith("--range 0x3f800000-0x3f9fffff")
    assert swept(spec, report["sentence"].split()[-1]).conforms


def test_declining_a_special_class_conforms_with_its_scope(port):
    spec = port("if np.isinf(half).any(): raise NotImplementedError('too large')")
    found = swept(spec, "477f0000-477fffff")
    assert found.conforms
    assert "in 0x477f0000-0x477fffff, except for overflowing inputs" in sweep_text(found).splitlines()[-1]
    assert swept(spec, "477f0000-477fffff", no_skips=True).verdict == "fails"


def test_declining_odd_lengths_is_in_the_scope(port):
    found = swept(port("if len(x) % 8: raise NotImplementedError('whole vectors')"), "3f800000-3f80ffff")
    assert found.conforms
    assert "except for some short or unaligned calls" in found.sentence


@pytest.mark.parametrize(("answer", "patterns"), [("0", "0-ffff"), ("np.nan", "7fc00000-7fc0ffff")])
def test_a_range_that_a_constant_passes_is_inconclusive(port, answer, patterns):
    found = swept(port(f"half[:] = {answer}"), patterns)
    assert found.verdict == "inconclusive"
    assert "--range 0x33000000-0x477fffff" in found.sentence


def test_an_untouched_stub_is_inconclusive_at_once(tmp_path):
    write_backend(tmp_path / "stub.py", ["to_float16"])
    found = run_sweep(BackendSpec(str(tmp_path / "stub.py")), WorkerSettings(1))
    assert (found.verdict, found.tally.checked) == ("inconclusive", 0)
    assert "Call your own code" in found.sentence


def test_the_reference_is_not_passed_off_as_numpys_cast():
    found = swept(BackendSpec("numpy"), "3f800000-3f80ffff")
    assert found.sentence.startswith("numpy (the reference, not NumPy's cast) on CPU conforms")
