"""The references, one file to a family of ops. Importing the package registers them all in `OPS`."""

import importlib
import pkgutil

from conformance.spec.call import Call
from conformance.spec.op import OPS, Op

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["OPS", "Call", "Op"]
