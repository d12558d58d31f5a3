"""The built-in suites, installed as `conformance.cases`."""
