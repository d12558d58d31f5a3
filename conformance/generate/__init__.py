"""From suite files to cases."""
