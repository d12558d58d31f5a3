"""Goldens recorded from the upstream programs, installed as `conformance.references`."""
