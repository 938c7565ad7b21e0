"""Which CPU this is. Speed and the choice of precision both follow from it."""

import platform
import re
from collections.abc import Container
from pathlib import Path

_LISTING = Path("/proc/cpuinfo")
# By vendor, family and model. A cloud's CPUs are often named only "Xeon" or "EPYC".
_FAMILIES: dict[tuple[str, int], dict[str, Container[int]]] = {
    ("GenuineIntel", 6): {
        "Skylake or Cascade Lake": (85,),
        "Ice Lake": (106, 108),
        "Sapphire Rapids": (143,),
        "Emerald Rapids": (207,),
        "Granite Rapids": (173, 174),
    },
    ("AuthenticAMD", 23): {"Zen": range(0x30), "Zen 2": range(0x30, 0x100)},
    ("AuthenticAMD", 25): {
        "Zen 3": (*range(0x10), *range(0x20, 0x60)),
        "Zen 4": (*range(0x10, 0x20), *range(0x60, 0xB0)),
    },
    ("AuthenticAMD", 26): {"Zen 5": (*range(0x50), *range(0x60, 0x80))},
}
_EXTENSIONS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "i8mm", "bf16")


def describe(listing: str | None = None) -> dict[str, str]:
    """The name, the family, and the instructions that speed up matrix products, from Linux's listing."""
    if listing is None:
        listing = _LISTING.read_text() if _LISTING.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.+)$", listing.partition("\n\n")[0], re.MULTILINE))
    family = platform.machine()
    if "cpu family" in facts:
        number, model = int(facts["cpu family"]), int(facts["model"])
        known = _FAMILIES.get((facts["vendor_id"], number), {})
        unnamed = f"{facts['vendor_id']} family {number} model {model}"
        family = next((name for name, models in known.items() if model in models), unnamed)
    flags = facts.get("flags", facts.get("Features", "")).split()
    return {
        "cpu": facts.get("model name", platform.machine()),
        "cpu_family": family,
        "cpu_extensions": " ".join(name for name in _EXTENSIONS if name in flags) or "none",
    }
