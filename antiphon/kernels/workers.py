"""Runs a step's independent parts on a core each. They are too small for torch's threads to share well."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import torch

Result = TypeVar("Result")


def run_serially(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """On the calling thread, where each has all of torch's threads."""
    return [job() for job in jobs]


class Workers:
    def __init__(self, count: int) -> None:
        self._pool = _single_threaded(count) if count > 1 else None

    def run(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        if not self._pool:
            return run_serially(jobs)
        futures = [self._pool.submit(job) for job in jobs]
        wait(futures)  # if one raises, no other may still be writing when the step is run again
        return [future.result() for future in futures]


@functools.cache
def _single_threaded(count: int) -> ThreadPoolExecutor:
    """Its threads start no OpenMP teams, which would slow down every other model's."""
    pool, together = ThreadPoolExecutor(count, "cpu-worker"), threading.Barrier(count)

    def limit(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the process's default, over any other setting
        torch.set_num_threads(1)
        together.wait()  # so that each call has a thread of its own

    threads = torch.get_num_threads()
    list(pool.map(limit, range(count)))
    torch.set_num_threads(threads)  # the last setting is also the default for new threads
    return pool
