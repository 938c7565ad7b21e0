"""Things about a Linux process that decide how fast torch runs a chain of small operations."""

import ctypes
import importlib.util
import platform
from pathlib import Path

import numpy as np

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_OMP_PAUSE_SOFT = 1
_MADV_COLLAPSE = 25
_KEPT, _TOP_PAD, _BLOCK = 1 << 30, 64 << 20, 16 << 20  # bytes
_STREAM_BYTES = 300 << 10  # most of it is a segment's audio


def separate_openmp_runtimes() -> None:
    """Call before torch is imported, or CTranslate2 will use torch's OpenMP library in place of its own.

    That library would then count more threads than cores, and put torch's to sleep after every operation.
    """
    if (package := importlib.util.find_spec("ctranslate2")) and package.origin:
        for library in Path(package.origin).parent.with_suffix(".libs").glob("libctranslate2*"):
            ctypes.CDLL(str(library))


def tune_process() -> None:
    """Call after loading a model, on the thread that loaded it. Does nothing but on glibc."""
    if platform.libc_ver()[0] != "glibc":
        return
    process = ctypes.CDLL(None)
    # Each thread that uses torch keeps a team of OpenMP workers. With more of them than cores, they all
    # sleep between operations, and waking them costs Kokoro a quarter of its speed. So end this team.
    if hasattr(process, "omp_pause_resource_all"):
        process.omp_pause_resource_all(_OMP_PAUSE_SOFT)
    # Keep freed activations for the next layer, which would otherwise fault their pages in again.
    process.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    process.mallopt(_M_TRIM_THRESHOLD, _KEPT)
    process.mallopt(_M_TOP_PAD, _TOP_PAD)


def return_freed_memory() -> None:
    """Give the system back what `tune_process` has the allocator keep. Does nothing but on glibc."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def reserve_heap(streams: int) -> None:
    """Fault in the memory that this many live streams will hold, so that a burst does not wait for it.

    Call on the event loop's thread, after `tune_process`, which has the allocator keep it once it is freed.
    """
    size = min(streams * _STREAM_BYTES, _KEPT - 2 * _TOP_PAD)
    # NumPy asks for huge pages. All the blocks are held at once, or each would reuse the last one's memory.
    _blocks = [np.ones(_BLOCK, np.uint8) for _ in range(0, size, _BLOCK)]


def use_huge_pages() -> None:
    """Move the heap, where packed weights are, to 2 MiB pages, from which a core reads them faster.

    Does nothing but on glibc and Linux 6.1 or later.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        if line.endswith(b"[heap]"):
            start, end = (int(address, 16) for address in line.split()[0].split(b"-"))
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_COLLAPSE)
