"""Judging outputs, and the table of results that every report and the exit code read."""
