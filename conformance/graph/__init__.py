"""Networks as graphs of calls, and what each node of a run should be."""
