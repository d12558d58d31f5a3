"""`conformance model`: a whole network, judged layer by layer."""
