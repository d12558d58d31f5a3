import subprocess
import sys
import tomllib
from pathlib import Path

import typer

from conformance.cli import app


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    result = cli("--version")
    assert (result.returncode, result.stdout) == (0, f"conformance {project['version']}\n")


def test_help_lists_each_command_under_a_task_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "conformance", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    tasks = result.stdout.partition("--help")[2].split("\n\n")[1:]
    listed = [line.split()[0] for task in tasks for line in task.splitlines()[1:] if line[2] != " "]
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)
    assert tasks[0].startswith("Check a converted model:\n  model ")
    assert not {"numpy", "rich", "pandas"} & {
        line.split("|")[-1].strip() for line in result.stderr.splitlines()
    }
