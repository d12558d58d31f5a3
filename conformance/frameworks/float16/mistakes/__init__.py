"""How converters go wrong."""
