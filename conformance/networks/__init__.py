"""Whole darknet networks: running, seeding and composing them. Importing this registers the op `network`."""

from conformance.networks.op import NETWORK

__all__ = ["NETWORK"]
