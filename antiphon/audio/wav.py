"""Compares the sizes in a WAV's header with the file, since FFmpeg trusts them and ignores the rest."""

import re
from dataclasses import dataclass
from typing import BinaryIO

from antiphon.errors import InvalidInput

PLACEHOLDER_SIZES = 0x7FFF_0000  # what programs that stream a WAV put in its header, and upward

_CHUNK_NAME = re.compile(rb"\w[\w ]{3}")
_MAX_CHUNKS = 4096  # each recording has at least three, and costs an opening of the file


@dataclass
class Part:
    """One of the recordings that were joined end to end to make a file. Most files have one."""

    start: int = 0  # in bytes
    understated: bool = False  # its samples go on past the size that its header gives


def parts(file: BinaryIO, size: int) -> list[Part]:
    """Raises InvalidInput for a cut-off WAV. A file in another format is one part."""
    found: list[Part] = []
    position, last = 0, b""
    for _ in range(_MAX_CHUNKS):
        file.seek(position)
        head = file.read(10)
        name, length = head[:4], int.from_bytes(head[4:8], "little")
        if name == b"RIFF":
            # Writers disagree on whether the size counts the header, so a header's worth may be missing.
            if size + 44 < position + length and length < PLACEHOLDER_SIZES:
                raise InvalidInput(
                    f"The audio file is truncated: it has {size} of {position + length + 8} bytes."
                )
            found.append(Part(position))
            position += 12
        elif not found:
            return [Part()]
        elif len(head) < 8:
            return found
        elif head[0] == 0 and position % 2 and _CHUNK_NAME.match(head, 1):  # padding, which some leave out
            position += 1
            continue
        elif name.startswith(b"TAG") and size - position == 128:  # an ID3v1 tag
            return found
        elif name in (b"ID3\x02", b"ID3\x03", b"ID3\x04"):  # an ID3v2 tag, whose size has 7 bits to a byte
            position += 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
        elif name in (b"fLaC", b"OggS") or (last.startswith(b"ID3") and head[0] == 0xFF):
            raise InvalidInput("The audio file is a WAV joined to a file in another format.")
        elif name == b"data" or (_CHUNK_NAME.match(name) and position + length <= size):
            position += 8 + length
        else:
            found[-1].understated = True
            return found
        last = name
    raise InvalidInput(f"The WAV file has over {_MAX_CHUNKS:,} chunks.")
