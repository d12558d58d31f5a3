"""Darknet's files: the cfg parser, the layer graph and `.weights`."""
