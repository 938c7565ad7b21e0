"""The normal deviates that ptts draws for a seed: ChaCha12, keyed by PCG32, through a ziggurat."""

import itertools
import math

import numpy as np

_EDGE, _AREA = 3.6541528853610088, 0.00492867323399
_COLUMNS = [(i, 4 + i, 8 + i, 12 + i) for i in range(4)]
_DIAGONALS = [(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4) for i in range(4)]


def _density(x):
    return math.exp(-x * x / 2)


_WIDTHS = [_AREA / _density(_EDGE), _EDGE]
while len(_WIDTHS) < 256:
    _WIDTHS.append(math.sqrt(-2 * math.log(_AREA / _WIDTHS[-1] + _density(_WIDTHS[-1]))))
_WIDTHS.append(0.0)


def _key(state):
    for _ in range(8):
        state = (state * 6364136223846793005 + 11634580027462260723) % 2**64
        word, turn = ((state >> 18 ^ state) >> 27) % 2**32, state >> 59
        yield (word >> turn | word << 32 - turn) % 2**32


def _words(seed, blocks=1024):
    for first in itertools.count(0, blocks):
        start = np.zeros((16, blocks), np.uint32)
        start[:12] = np.array([*np.frombuffer(b"expand 32-byte k", "<u4"), *_key(seed)], np.uint32)[:, None]
        start[12] = np.arange(first, first + blocks)
        x = start.copy()
        for a, b, c, d in (_COLUMNS + _DIAGONALS) * 6:
            for total, addend, mixed, turn in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
                x[total] += x[addend]
                x[mixed] ^= x[total]
                x[mixed] = x[mixed] << turn | x[mixed] >> 32 - turn
        yield from np.ascontiguousarray((x + start).T).view("<u8").ravel().tolist()


def _deviate(words):
    while True:
        word = next(words)
        layer, share = word & 255, (word >> 12) / 2**51 - 1
        x = share * _WIDTHS[layer]
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        while layer == 0:
            x, y = (math.log(((next(words) >> 12) + 0.5) / 2**52) for _ in range(2))
            if -2 * y >= (x / _EDGE) ** 2:
                return math.copysign(_EDGE - x / _EDGE, share)
        low, high = _density(_WIDTHS[layer]), _density(_WIDTHS[layer + 1])
        if high + (low - high) * (next(words) >> 11) / 2**53 < _density(x):
            return x


def normal(seed, count):
    words = _words(seed)
    return np.array([_deviate(words) for _ in range(count)], np.float32)
