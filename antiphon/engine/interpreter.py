"""Python's own settings, for a process whose callers feel every pause."""

import gc
import sys


def settle() -> None:
    """Call once the process has loaded all that it will keep."""
    gc.collect()
    gc.freeze()  # or each full collection walks every object of the libraries and models
    # A batch alone holds more objects than the default, and nearly all are freed without the collector.
    gc.set_threshold(20_000)
    sys.setswitchinterval(0.0002)  # a thread must not wait 5 ms for the event loop to yield the GIL
