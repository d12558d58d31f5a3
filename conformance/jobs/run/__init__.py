"""The main job: cases through backends to a table of verdicts."""
