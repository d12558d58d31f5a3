"""`conformance half`: whether a model survives 16-bit floats, and which nodes must stay in float32."""
