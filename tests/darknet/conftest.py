import hashlib
import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def recorded(data):
    """What the real programs gave. The file states its provenance."""
    return json.loads((data / "recorded.json").read_text())


@pytest.fixture(scope="session")
def digest():
    return lambda value: hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
