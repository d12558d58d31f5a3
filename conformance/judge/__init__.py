"""Judging outputs, and the table of verdicts that every report and the gate read."""
