import json

import numpy as np
import pytest

from conformance.jobs.half.answer import Answer
from conformance.jobs.half.run import half_profile, read_subject, study
from conformance.jobs.half.summary import half_text, headline, pastes


@pytest.fixture
def half():
    """The job in this process. Returns its JSON, with the terminal's text under `text`."""

    def run(model, weights=None, inputs=(), profile="float16"):
        answer = Answer(study(read_subject(model, weights, inputs), half_profile(profile)))
        document = json.loads(answer.to_json(headline(answer), pastes(answer)))
        return document | {"text": half_text(answer), "rows": {row["name"]: row for row in document["nodes"]}}

    return run


@pytest.fixture
def half_of(half, tmp_path):
    """The same for an ONNX model and sets of its inputs."""

    def run(model, *inputs, profile="float16"):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        for index, one in enumerate(inputs):
            np.savez(tmp_path / f"{index}.npz", **one)
        files = [tmp_path / f"{index}.npz" for index in range(len(inputs))]
        return half(tmp_path / "model.onnx", None, files, profile)

    return run
