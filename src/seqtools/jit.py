"""`@kernel`, the one Numba policy: no GIL, no fast-math, and a cache that is safe to share.

Numba's own cache serves stale code after a callee in another file changes, races on its index
when many jobs start cold, and raises where nothing is writable. This one keeps a checksummed file
for each signature, named after everything that the machine code depends on.
"""

import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.extending import register_jitable

log = logging.getLogger(__name__)

_SOURCE_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from (seqtools[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function`, which must not be a closure, on its first call."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small function that is compiled into the kernels that call it.

    It counts no references, which would cost more than its work, so it cannot make arrays.
    """
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def cache_folder() -> Path:
    if chosen := os.environ.get("SEQTOOLS_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "seqtools")


@functools.cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imports = []
    for parent, names in _IMPORT.findall(source):
        imports.append(parent.decode())
        imports += [f"{parent.decode()}.{name}" for name in re.findall(r"\w+", names.decode())]
    return source, imports


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash a module with all the seqtools modules that it imports, directly or not."""
    modules = [module]
    for name in modules:
        modules += sorted(set(_source_and_imports(name)[1]).difference(modules))
    return hashlib.sha256(b"\0".join(_source_and_imports(name)[0] for name in modules)).hexdigest()


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this CPU; later runs reuse the code from %s", cache_folder())


class _KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Taken at import, so that it describes the code in memory even if the files change.
        self._sources = _fingerprint(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        key = repr((self._sources, signature, codegen.magic_tuple(), versions))
        return cache_folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(payload).digest():
                # Machine code needs the runtime alone, not the compiler's slow registries.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"{self._name} holds an address, so it cannot be cached")
        payload = serialize.dumps(compiled._reduce())
        path = self._path(signature, compiled.codegen)
        partial = path.with_name(uuid.uuid4().hex)
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
