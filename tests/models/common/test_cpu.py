import os
import re
import subprocess
import sys


def test_ctranslate2_keeps_its_own_openmp_library_beside_torch():
    program = (
        "from antiphon.models.common import cpu; cpu.separate_openmp_runtimes(); import torch, ctranslate2"
    )
    environment = os.environ | {"LD_DEBUG": "bindings"}
    log = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, check=True
    ).stderr
    (library,) = set(re.findall(rb"libctranslate2\S+ \[0\] to (\S+) .*`GOMP_parallel'", log))
    assert b"ctranslate2.libs" in library


def test_streams_take_their_audio_from_the_reserved_heap_without_page_faults():
    program = """
import resource
from antiphon.models.common import cpu
cpu.tune_process()
cpu.reserve_heap(200)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
segments = [b"a" * 256_000 for _ in range(200)]
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    faults = int(subprocess.check_output([sys.executable, "-c", program]))
    assert faults < 200  # of their 12,500 pages
