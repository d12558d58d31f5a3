"""ONNX: reading and running its files, and the references of its operators."""
