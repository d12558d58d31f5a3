"""`shrink` for a failing node of an .onnx file, or a failing fusion of nodes."""
