"""The library as a pipeline: the only layer that knows params.yaml and `data/`, and that prints.

There is one module for each stage. Its `__all__` is what the stage's script may import; projects
hold their own copies of those scripts, so these names never change.
"""

import ctypes
import gc
import os
import sys
from typing import Any

# No stage multiplies matrices, and NumPy's idle threads would spin on a core for 0.1 s.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# pydantic would read the metadata of every installed package, to look for plugins.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
# Keep the memory that is freed: asking the system again takes a tenth of a stage's time.
if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc's
    M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
    mallopt(M_MMAP_THRESHOLD, 32 << 20)
    mallopt(M_TRIM_THRESHOLD, 128 << 20)
# The same for worker processes, which never import this module.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 << 20))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(128 << 20))
# At the usual threshold, collections take a tenth of a short stage's time, much of it in imports.
gc.set_threshold(200_000)


def _on_error(kind: type[BaseException], *details: Any) -> None:
    """Ctrl-C can come while a stage is still importing, before script.py is there to catch it."""
    if kind is KeyboardInterrupt:
        print("error: interrupted; run again to go on", file=sys.stderr)
    else:
        _usual_hook(kind, *details)


_usual_hook, sys.excepthook = sys.excepthook, _on_error
