import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import support
from tests.models.text.scripts import AMERICAN, BRITISH, PIPER, VOICES, pieces


def phonemes(text, voice):
    return " ".join(piece.phonemes for piece in pieces(text, voice, live=False))


def vocabulary(spec):
    name = next(name for name in spec.files if name.endswith(".json"))
    config = json.loads(support.host().file(spec.repo, name, spec.revision).read_bytes())
    return set(config.get("phoneme_id_map") or config["model"]["vocab"])


@pytest.mark.parametrize(
    ("voice", "expected"),
    [
        (AMERICAN, "həlˈO, ɐ lˈɪTᵊl wˈɔTəɹ ɪn ðə bˈæθ?"),
        (BRITISH, "həlˈQ, ɐ lˈɪtᵊl wˈɔːtəɹ ɪn ðə bˈɑːθ?"),
        (PIPER, "həlˈəʊ, ɐ lˈɪtəl wˈɔːtəɹ ɪnðə bˈaθ?"),
    ],
)
def test_each_voice_gets_its_notation_and_accent(voice, expected):
    assert phonemes("Hello, a little water in the bath?", voice) == expected


@pytest.mark.parametrize("voice", VOICES)
def test_unknown_words_and_rare_sounds_are_kept(voice):
    words = phonemes("Zorblatt has forgotten the cotton mittens.", voice).split()
    assert len(words) == 6
    assert all("tn" in word.replace("ᵊ", "").replace("ə", "") for word in (words[2], words[4], words[5]))


@pytest.mark.parametrize("voice", VOICES)
def test_every_phoneme_is_one_the_model_knows(voice):
    known = vocabulary(voice.spec)
    assert set(phonemes("Bach's loch — Llanelli… croissant; jalapeño: Ærø, Þór, Straße!", voice)) <= known

    @given(st.text("abcdefghijklmnopqrstuvwxyz AEIOU'-éñüçßø", min_size=20, max_size=80) | st.text())
    def check(text):
        assert set(phonemes(text, voice)) <= known

    check()


def test_the_letter_a_is_not_the_article():
    assert phonemes("A plan", AMERICAN).startswith("ɐ ")
    assert " ˈA " in phonemes("Plan A works", AMERICAN)


def test_sixteen_callers_at_once_get_what_each_would_alone():
    jobs = [
        (f"Caller {n} would rather dance after bath number {n * 37}. " * 20, VOICES[n % 3]) for n in range(16)
    ]
    alone = [phonemes(*job) for job in jobs]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda job: phonemes(*job), jobs)) == alone


def test_the_pronoun_i_is_stressed_enough_to_be_heard():
    assert " ˌI " in phonemes("Hold on while I check", AMERICAN)
