"""Reducing a failing case, and writing a script that shows it with the runtime alone."""
