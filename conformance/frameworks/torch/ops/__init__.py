"""PyTorch's ops."""
