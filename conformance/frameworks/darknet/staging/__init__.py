"""A single layer as a cfg and a weights file."""
