"""The budget against what each model allocates at its real shapes, counted on meta tensors."""

import dataclasses

import pytest
import torch

from antiphon.errors import Unavailable
from antiphon.models import catalog, loading, memory
from antiphon.models.host import Host
from antiphon.models.memory import MIB, NEEDS
from antiphon.models.stt.moonshine import scripted
from antiphon.models.stt.moonshine import sizing as moonshine_sizing
from antiphon.models.tts.pocket import config
from antiphon.models.tts.pocket import sizing as pocket_sizing
from tests import support
from tests.kernels import counts, real_shapes

MOONSHINE, POCKET, KOKORO = "moonshine/small-streaming-en", "pocket/100m-int8", "kokoro/82m-v1.0"


def test_every_model_has_its_needs():
    assert NEEDS.keys() == catalog.MODELS.keys()


def test_memory_is_left_for_the_first_choice_of_each_kind_that_names_none():
    assert loading.expected({"stt": [MOONSHINE], "tts": []}) == [MOONSHINE, KOKORO]


def allocated(model_id, host):
    """The bytes of weights and state that the model takes on this host, and how many callers they hold."""
    with counts.counting() as counter:
        if model_id == MOONSHINE:
            sizing = moonshine_sizing.Sizing.for_host(model_id, scripted.SMALL, host)
            model = real_shapes.moonshine(dataclasses.replace(sizing, device="meta"))
        else:
            sizing = pocket_sizing.Sizing.for_host(model_id, config.POCKET, host)
            model = real_shapes.flow_model(config.POCKET, dataclasses.replace(sizing, device="meta"))
    return counter.held, model.slots.capacity


@pytest.fixture
def gpu(monkeypatch):
    def with_free(mib, callers, **more):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (int(mib * MIB), 80_000 * MIB))
        return Host("cuda", support.CACHE_DIR, max_streams=callers, **more)

    return with_free


def test_moonshine_holds_2400_streams_within_24_gib(gpu):
    lines = []
    held, segments = allocated(MOONSHINE, gpu(24 * 1024, 2_400, report=lines.append))
    assert segments >= 2_400 and not lines
    assert held / MIB / 2_400 == pytest.approx(NEEDS[MOONSHINE].caller_mib, rel=0.05)


@pytest.mark.parametrize("engines", [1, 2])
def test_models_that_want_more_than_there_is_leave_room_for_each_other(gpu, engines):
    free, lines, later = 16_000, [], [MOONSHINE, POCKET, KOKORO]
    for model_id in (MOONSHINE, POCKET):
        later.remove(model_id)
        host = gpu(free * engines, 5_000, engines=engines, later_models=tuple(later), report=lines.append)
        held, callers = allocated(model_id, host)
        free -= (held + counts.measure(model_id).work_bytes) / MIB
        assert callers > 500 and model_id in lines[-1]
    assert 0 < free - NEEDS[KOKORO].fixed_mib - memory.RESERVE_MIB < 1_000


def test_a_model_with_no_room_says_what_it_competes_with(gpu):
    with pytest.raises(Unavailable, match=f"4,500 MiB of free memory are too few for it beside {KOKORO}"):
        allocated(MOONSHINE, gpu(4_500, 100, later_models=(KOKORO,)))
