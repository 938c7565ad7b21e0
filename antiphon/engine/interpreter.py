"""Tunes Python's garbage collector and thread switching, whose pauses would delay every caller."""

import gc
import sys


def tune() -> None:
    """Call once the process has loaded all that it will keep."""
    gc.collect()
    gc.freeze()  # or each full collection walks every object of the libraries and models
    # A full collection stops every call, and with the default thresholds a burst of calls starts several.
    gc.set_threshold(2_000, 10, 25)
    sys.setswitchinterval(0.0002)  # a thread must not wait 5 ms for the event loop to yield the GIL


def tune_for_engine() -> None:
    tune()
    # A collection visits every stream, and stops a few thousand for 60 ms. The engine can collect this
    # seldom because its streams, unlike a worker's calls, leave no reference cycles behind.
    gc.set_threshold(250_000, 10, 10)
