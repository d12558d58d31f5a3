"""Write a dump for `conformance model --against` from a torch module."""

import numpy as np
import torch


def dump_torch(model, layers, x, path):
    """`layers` maps darknet's layer indices to the submodules whose outputs they are. Any may be left out."""
    outputs = {}

    def keep(index):
        # A copy, since a later in-place activation would overwrite the tensor.
        return lambda module, inputs, output: outputs.update({str(index): output.cpu().numpy().copy()})

    hooks = [module.register_forward_hook(keep(index)) for index, module in layers.items()]
    try:
        with torch.no_grad():
            model.eval()(torch.from_numpy(x))
    finally:
        for hook in hooks:
            hook.remove()
    np.savez(path, **outputs)
