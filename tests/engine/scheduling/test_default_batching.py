"""Batching with no --max-batch-ms, on a virtual clock, so that this machine's speed counts for nothing."""

import pytest

from antiphon.cli.settings import EngineSettings
from tests.engine.scheduling.test_scheduling import warm
from tests.engine.virtual import Simulation

# Speed in times real time, and the fixed seconds of a batch: Kokoro on two cores, and its target on a GPU.
DEVICES = {"cpu": (3, 0.02), "cuda": (3800, 0.002)}


@pytest.mark.parametrize(("device", "callers"), [("cpu", 8), ("cuda", 200)])
def test_callers_who_ask_at_once_share_batches_that_keep_to_the_cap(device, callers):
    cap = EngineSettings().tuning(device).batch_seconds
    simulation = warm(Simulation(*DEVICES[device], cap))
    replies = [simulation.reply([1]) for _ in range(callers)]
    simulation.run(60)

    assert all(each.seconds == 1 and not each.error for each in replies)
    rows, seconds = zip(
        *(batch[1:] for batch in simulation.batches if batch[0] == "tones.vocode"), strict=True
    )
    assert sum(rows) == callers
    assert 1 < len(rows) <= callers / 4, "they do not fit in one batch, and a batch serves several"
    assert max(seconds) <= cap * 1.001  # costs are fitted, so the last digits differ
