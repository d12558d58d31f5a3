"""Install the project and the extras named, with every requirement at its lower bound."""

import subprocess
import sys
import tomllib
from pathlib import Path

root = Path(__file__).resolve().parents[1]
project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
requirements = project["dependencies"]
for extra in sys.argv[1:]:
    requirements += project["optional-dependencies"][extra]
if unbounded := [one for one in requirements if ">=" not in one]:
    sys.exit(f"pyproject.toml gives no lower bound for {', '.join(unbounded)}")
pins = [one.replace(">=", "==") for one in requirements]
sys.exit(subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "-e", root, *pins]).returncode)
