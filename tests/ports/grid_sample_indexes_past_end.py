"""Clamps the coordinate but not the second tap, so at x = 1 it asks for the pixel after the last."""

import numpy as np

from conformance.jobs.strength.alternatives.grid_sample_variants import Port


class IndexesUnchecked(Port):
    def read(self, image, indices):
        item = np.indices(indices[0].shape)[0]
        return image[(item, *(index.astype(int) for index in indices))]


grid_sample = IndexesUnchecked().grid_sample
