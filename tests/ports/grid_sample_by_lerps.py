"""Correct: a + (b − a)·t, p = x·scale + centre, mirroring by floor, and expanded cubics."""

from conformance.jobs.strength.alternatives.grid_sample_variants import CORRECT

grid_sample = CORRECT["lerps"].grid_sample
grid_sample_backward = CORRECT["lerps"].grid_sample_backward
