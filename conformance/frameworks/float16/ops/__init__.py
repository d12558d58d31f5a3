"""The casts and the weight factory."""
