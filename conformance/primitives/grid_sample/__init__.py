"""Sampling an image at given points. docs/grid-sample.md derives the bound."""
