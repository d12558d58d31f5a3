"""Cases out and results in, as plain files, for code in any language."""
