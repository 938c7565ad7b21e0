"""Converts espeak-ng's IPA to misaki's phoneme set, on which Kokoro was trained."""

from antiphon.models.text import espeak
from antiphon.models.text.rules import Rules, any_of

_BOTH_ACCENTS = {
    **{"a^ɪ": "I", "a^ʊ": "W", "e^ɪ": "A", "ɔ^ɪ": "Y", "d^ʒ": "ʤ", "t^ʃ": "ʧ", "ə^l": "ᵊl", "ɚ": "əɹ"},
    **{"r": "ɹ", "x": "k", "ç": "k", "ɬ": "l", "e": "A", "o": "ɔ", "ʲ": "", "\u0303": "", "^": ""},
}
# Kokoro 1.0 writes the flap as T and the glottal stop as t.
_AMERICAN = {"o^ʊ": "O", "ɜː": "ɜɹ", "ː": "", "ɾ": "T", "ʔ": "t", "ʔˌn\u0329": "tn", "\u0329": "", "a": "ɑ"}
_BRITISH = {"ə^ʊ": "Q", "e^ə": "ɛː", "i^ə": "ɪə", "æ": "a", "ʔ": "t", "n\u0329": "ᵊn", "\u0329": ""}
_VOWEL = "[AIOQWYaiuæɑɒɔəɛɜɪʊʌᵻᵊ]"


def _conversion(symbols: dict[str, str]) -> Rules:
    """Rules that map `symbols`, then mend what misaki's lexicon says differently in both accents."""
    rules = Rules()
    rules.replace(any_of(*symbols), lambda match: symbols[match[0]])
    rules.replace(r"\b([ʌɒə]v|ɪn|[ɔɒ]n|wɪð|fɹ[ʌɒ]m|fəɹ?)(ð[əɪ])\b", r"\1 \2")  # espeak-ng joins these
    rules.replace(r"\bðɪ\b", "ði")
    rules.replace(r"\bI(?=(?:[mvdl]|[ɐə]m)?\b)", "ˌI")  # Kokoro swallows the pronoun without a stress
    rules.replace(r"T\b", "t")  # misaki has no flap between words
    rules.replace("hˈʌndɹɪd", "hˈʌndɹəd")
    rules.replace(r"ɐ(?=\w)(?!n\b)|(?<=\w)ɐ", "ə")  # only the article keeps ɐ
    rules.replace(r"\bɛ(?=(?:ks|ɡz|[nŋm])[^ˈˌ\WAIOQWYaiuæɑɒɔəɛɜɪʊʌᵻ]*ˈ)", "ɪ")  # "exact", "enforce"
    rules.replace(r"(?<=\bɪ)ŋ|(?<=\b[ˌk][ɪʌə])ŋ|(?<=\bʌ)ŋ", "n")  # "include", "conclude", "unclear"
    rules.replace(r"ᵊl(?=i\b)", "əl")
    return rules


_american = _conversion(_BOTH_ACCENTS | _AMERICAN)
_american.replace("ɹɹ", "ɹ")
_american.replace("iəɹ(?=[AIOiɪə])", "ɪɹ")  # "zero"
_american.replace("æɹ", "ɛɹ")  # "carry"
_american.replace(rf"(?<![ˈˌ])ɪ(?=[ˈˌ]?{_VOWEL})", "i")  # "radiator"
_american.replace(r"(?<=[jʧʤ])ʊ(?!ɹ)", "ə")  # "regular"
_american.replace(r"ᵻ(?![dz]\b)", "ə")  # it stays in "wanted" and "boxes"
# An unstressed ɪ inside a word is a schwa, as in "monitor".
_american.replace(rf"({_VOWEL}[^\Wˈˌ]*?)(?<![ˈˌ])ɪ(?=[^\Wŋkʃʤvz]\w)", r"\1ə")

_british = _conversion(_BOTH_ACCENTS | _BRITISH)
_british.replace(r"(?<=[ʃʒsztdvf])ən(?=[dtsz]{0,2}\b)", "ᵊn")  # "nation"
_british.replace(r"(?<=\w\w[^\Wˈˌ])ɪ\b", "i")  # "really"
_british.replace(r"əti\b", "ɪti")


def american(words: str) -> str:
    return _american.apply(espeak.transcribe(words, "en-us"))


def british(words: str) -> str:
    return _british.apply(espeak.transcribe(words, "en-gb-x-rp"))
