"""Subpackage exports that load on first use, so that `-h` imports neither NumPy nor Numba."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def exports(package: str, module_of: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a module-level `__getattr__`. No exported name may also be a submodule's."""

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return load
