"""Mistakes in `grid_sample` and its gradients."""
