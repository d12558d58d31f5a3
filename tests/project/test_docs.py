"""The manual is true: `sh` blocks run, other commands parse, links lead somewhere, and tables are current."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from conformance.cli import app
from conformance.jobs.listing import op_table
from conformance.judge.baselines import load_baselines
from conformance.spec.suite import load_cases

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}


def text_of(page):
    return PAGES[page].read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def run_page(page, folder):
    """Run the page's `sh` blocks line by line, beside the files that it shows, and return what they print."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name, content in re.findall(
        r"^```\w+\n# (\S+\.\w+)\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL
    ):
        (folder / name).write_text(content, "utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for line in "".join(blocks(page, "sh")).splitlines():
        result = subprocess.run(line, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        if "cJSON.h: No such file" in result.stderr:
            pytest.skip("the C example needs cJSON (Debian: libcjson-dev)")
        assert result.returncode == int(line.partition("# exits ")[2] or 0), (
            f"{line}\n{result.stdout}{result.stderr}"
        )
        printed += result.stdout
    return printed


def test_the_readme_walks_from_the_failure_that_it_shows_to_a_green_gate(tmp_path):
    printed = run_page("README.md", tmp_path)
    (failure,) = blocks("README.md", "text")
    assert failure in printed
    assert printed.splitlines()[-1].startswith("mended.py conforms on")


SLOW_PAGES = ("backends.md", "export.md", "gate.md", "torch.md")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page in SLOW_PAGES))
        for page in PAGES
        if page != "README.md" and blocks(page, "sh")
    ],
)
def test_the_commands_run(page, tmp_path):
    assert run_page(page, tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_exists(page):
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"(?:^|`|\$ )conformance ([a-z]+[^`\n|#]*)", text_of(page), re.MULTILINE):
        name, *words = shlex.split(line)
        flags = {flag for parameter in commands[name].params for flag in parameter.opts} | {"--help"}
        assert {word for word in words if re.fullmatch(r"-\w|--[\w-]+", word)} <= flags, line


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_the_op_table_is_current():
    listed = {line for line in text_of("ops.md").splitlines() if re.match(r"\| `[\w.]+\(", line)}
    assert listed and listed <= {*op_table().splitlines()}, "replace it with `conformance list --markdown`"


def test_the_example_suite_and_baseline_load(tmp_path):
    suite, baseline = tmp_path / "suite.toml", tmp_path / "baseline.toml"
    for path, block in zip((suite, baseline), blocks("gate.md", "toml"), strict=True):
        path.write_text(block)
    ids = {case.id for case in load_cases([suite])}
    assert "maxpool/size:3/1x64x13x13+exact" in ids
    assert load_baselines([baseline], ids)[-1].case_ids


def test_the_assert_conforms_example_runs():
    pytest.importorskip("torch")
    exec(blocks("backends.md", "python")[-1], {})
