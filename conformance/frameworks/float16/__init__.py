"""16-bit conversion, and TensorRT's Caffe weight factory."""
