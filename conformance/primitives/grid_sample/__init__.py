"""Sampling an image at given points. docs/reference/ops/grid-sample.md derives the bound."""
