"""The cause of a failure: a mistake that reproduces the output, or else the pattern of the error."""
