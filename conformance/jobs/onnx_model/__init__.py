"""The job of `model` for an .onnx file."""
