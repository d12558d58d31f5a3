"""Outputs recorded from the real upstream programs."""
