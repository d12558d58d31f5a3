"""Windows, convolution, activations and sampling, in no framework's convention."""
