"""The inputs of a Kitten graph, as KittenTTS builds them."""

import re
import string
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from antiphon.models.text.notations import american_ipa

# A symbol's token is its last place here.
_SYMBOLS = (
    f'$;:,.!?¡¿—…"«»"" {string.ascii_uppercase}{string.ascii_lowercase}'
    "ɑɐɒæɓʙβɔɕçɗɖðʤəɘɚɛɜɝɞɟʄɡɠɢʛɦɧħɥʜɨɪʝɭɬɫɮʟɱɯɰŋɳɲɴøɵɸθœɶʘɹɺɾɻʀʁɽʂʃʈʧʉʊʋⱱʌɣɤʍχʎʏʑʐʒʔʡʕʢǀǁǂǃ"
    "ˈˌːˑʼʴʰʱʲʷˠˤ˞↓↑→↗↘'\u0329'ᵻ"
)
_TOKENS = {symbol: token for token, symbol in enumerate(_SYMBOLS)}
_WORD_OR_MARK = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class Config:
    """A repository's config.json."""

    type: Literal["ONNX1", "ONNX2"]
    model_file: str
    voices: str
    voice_aliases: dict[str, str] = field(default_factory=dict)
    speed_priors: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class VoiceStyle:
    styles: NDArray[np.float32]  # a row for each length of text
    pace: float  # multiplies the speed

    def inputs(self, text: str, speed: float) -> dict[str, NDArray[Any]]:
        text = text if text.endswith(tuple(".!?,;:")) else text + ","
        symbols = "$" + " ".join(_WORD_OR_MARK.findall(american_ipa(text))) + "…$"
        return {
            "input_ids": np.array([[_TOKENS[symbol] for symbol in symbols if symbol in _TOKENS]], np.int64),
            "style": self.styles[None, min(len(text), len(self.styles) - 1)],
            "speed": np.array([speed * self.pace], np.float32),
        }
