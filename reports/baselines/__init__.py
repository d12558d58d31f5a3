"""Known discrepancies, installed as `conformance.baselines`."""
