"""Running other people's code in isolation."""
