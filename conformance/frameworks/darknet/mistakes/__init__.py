"""How ports of darknet go wrong."""
