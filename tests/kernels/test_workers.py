import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from antiphon.kernels.workers import Workers


def test_jobs_run_side_by_side_on_one_thread_each_and_other_threads_keep_theirs():
    before, together = torch.get_num_threads(), threading.Barrier(5, timeout=60)

    def job():
        together.wait()
        return torch.get_num_threads()

    torch.set_num_threads(3)
    try:
        assert Workers(5).run([job] * 5) == [1] * 5
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)


def test_a_failure_is_raised_only_when_every_job_has_ended():
    ended = []

    def work():
        ended.append(torch.ones(2**20).sum())

    with pytest.raises(ZeroDivisionError):
        Workers(2).run([lambda: 1 / 0, *[work] * 20])
    assert len(ended) == 20
