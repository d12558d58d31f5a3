"""How ports of PyTorch's ops go wrong."""
