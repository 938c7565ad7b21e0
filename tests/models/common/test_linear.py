import os
import subprocess
import sys

import pytest
import torch

from antiphon.models.common.linear import Int8Linear
from tests import support

pytestmark = pytest.mark.skipif(not Int8Linear.available(), reason="needs an x86 CPU")


def check():
    torch.manual_seed(0)
    weight, bias, rows = torch.randn(96, 256), torch.randn(96), torch.randn(9, 256)
    # The largest products side by side, which overflow where pairs of them are summed in 16 bits.
    weight[0], rows[0] = 1, 1
    rows[1] *= 1e4
    rows[2] = 0
    layer, wanted = Int8Linear(weight, bias), rows @ weight.T + bias
    got = layer(rows)
    assert ((got - wanted).norm(dim=1) < 0.03 * wanted.norm(dim=1)).all()
    assert got[0, 0].item() == pytest.approx(wanted[0, 0].item(), rel=1e-3)
    assert torch.equal(layer(rows[3:5]), got[3:5])


def test_8_bits_come_close_and_no_row_depends_on_another():
    check()


def test_the_same_on_a_cpu_without_vnni():
    script = f"import {__name__} as t; t.check()"
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], check=True, cwd=support.ROOT, env=environment, timeout=120)
