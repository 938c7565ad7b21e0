"""Changes the speed of streamed speech but not its pitch, with FFmpeg's atempo filter.

FFmpeg is imported on first use, so that the models run at speed 1 on a host that lacks it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from antiphon.audio import SPEAK_RATE
from antiphon.engine.interfaces import Pcm

if TYPE_CHECKING:
    import av


class Tempo:
    """One piece's filter, which is built by the thread that first uses it."""

    def __init__(self, speed: float) -> None:
        self._speed = speed

    @cached_property
    def _graph(self) -> "av.filter.Graph":
        import av

        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add_abuffer(
            sample_rate=SPEAK_RATE, format="s16", layout="mono", time_base=Fraction(1, SPEAK_RATE)
        )
        graph.link_nodes(source, graph.add("atempo", str(self._speed)), graph.add("abuffersink")).configure()
        return graph

    def push(self, pcm: Pcm, last: bool) -> Pcm:
        import av

        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
        frame.sample_rate = SPEAK_RATE
        self._graph.push(frame)
        if last:
            self._graph.push(None)
        parts = [pcm[:0]]
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                parts.append(self._graph.pull().to_ndarray()[0])
        return np.concatenate(parts)


@dataclass
class Chunk:
    tempo: Tempo
    pcm: Pcm
    last: bool

    @cached_property
    def stretched(self) -> Pcm:
        """Kept, so that a batch that is run again pushes nothing twice."""
        return self.tempo.push(self.pcm, self.last)


def stretch(chunks: Sequence[Chunk]) -> list[Pcm]:
    return [chunk.stretched for chunk in chunks]
