import platform

import pytest

from antiphon.models.common import processor


@pytest.mark.parametrize(
    ("vendor", "family", "model", "name"),
    [
        ("GenuineIntel", 6, 106, "Ice Lake"),
        ("AuthenticAMD", 25, 1, "Zen 3"),
        ("AuthenticAMD", 25, 17, "Zen 4"),
        ("AuthenticAMD", 26, 2, "Zen 5"),
        ("GenuineIntel", 19, 1, "GenuineIntel family 19 model 1"),
    ],
)
def test_a_cpu_with_a_vague_name_is_given_its_family(vendor, family, model, name):
    core = (
        f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nmodel name\t: Processor\n"
        "flags\t\t: fpu avx2 avx512_vnni\npower management:\n\n"
    )
    wanted = {"cpu": "Processor", "cpu_family": name, "cpu_extensions": "avx2 avx512_vnni"}
    assert processor.describe(core * 2) == wanted


def test_a_system_without_a_listing_gives_its_architecture():
    assert processor.describe("")["cpu_family"] == platform.machine()
