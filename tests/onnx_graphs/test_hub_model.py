"""A transformer that somebody else exported, from the Hugging Face hub."""

from pathlib import Path

import pytest

hub = pytest.importorskip("huggingface_hub")

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SOFTMAX = "/encoder/layer.3/attention/self/Softmax"


@pytest.fixture(scope="module")
def minilm():
    try:
        return Path(hub.hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx"))
    except OSError as error:
        pytest.skip(f"{REPOSITORY} cannot be fetched from the model hub: {type(error).__name__}")


def test_it_conforms_with_few_elements_undecided(minilm, checked):
    results = checked(minilm, "onnxruntime")
    assert results.conforms and "and as shipped" in results.claims[0].sentence
    undecided = sum(row.unspecified + row.vacuous for row in results.rows)
    assert undecided < 0.01 * sum(row.elements for row in results.rows)


def test_a_mistake_in_one_node_names_that_node_alone(minilm, checked, buggy):
    runtime = buggy(
        "for node in graph.node:", f"    if node.name == {SOFTMAX!r}: set_attribute(node, 'axis', 2)"
    )
    assert [row.place.name for row in checked(minilm, runtime).rows if row.is_failure] == [SOFTMAX]
