"""Networks as graphs of calls, and what each node of a run should be."""

from conformance.graph.nodes import Graph, Node

__all__ = ["Graph", "Node"]
