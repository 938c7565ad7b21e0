"""Python's own settings, for a process whose callers feel every pause."""

import gc
import sys


def tune() -> None:
    """Call once the process has loaded all that it will keep."""
    gc.collect()
    gc.freeze()  # or each full collection walks every object of the libraries and models
    sys.setswitchinterval(0.0002)  # a thread must not wait 5 ms for the event loop to yield the GIL


def tune_for_engine() -> None:
    tune()
    # One batch holds more objects than the default. Unlike a worker's calls, streams leave no cycles behind.
    gc.set_threshold(20_000)
