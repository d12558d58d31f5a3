"""Wrong for −2 < p < −1 only, where truncation rounds p + 1 up."""

import numpy as np

from conformance.jobs.strength.alternatives.grid_sample_variants import Port


class FloorsByTruncation(Port):
    def floor(self, pixel):
        return np.trunc(pixel + 1) - 1


grid_sample = FloorsByTruncation().grid_sample
