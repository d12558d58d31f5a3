"""A port's decoded boxes: reading them in whatever convention, and judging them."""
