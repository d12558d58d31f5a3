"""The catalogue of porting mistakes: each a small executable change to one op, or to reading a network."""

import importlib
import pkgutil

from conformance.mistakes.entries import CATALOGUE, Misreading, Mistake

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["CATALOGUE", "Misreading", "Mistake"]
