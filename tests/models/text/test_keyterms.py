import pytest
from hypothesis import given
from hypothesis import strategies as st

from antiphon.engine.transcripts import SttOptions, spread, text_of
from antiphon.models.text.keyterms import respell, terms_in


@pytest.mark.parametrize(
    ("heard", "confidence", "terms", "expected"),
    [
        ("I take a liquis and zelgents.", 0.3, "Eliquis|Xeljanz", "I take Eliquis and Xeljanz."),
        ("Is Okonquo's room free?", 0.4, "Okonkwo", "Is Okonkwo's room free?"),
        ("We use Click House, daily.", 1.0, "ClickHouse", "We use ClickHouse, daily."),
        ("¿Zintra?", None, "Zyntra", "¿Zyntra?"),
        ("Ask acme inc.", 0.5, "Acme Inc.", "Ask Acme Inc."),
        # Real words, numbers and words across punctuation all stand.
        ("My flight is late.", 0.99, "Flyte", "My flight is late."),
        ("Pay the bill.", 0.99, "Bill", "Pay the bill."),
        ("The train leaves.", 0.3, "Trains", "The train leaves."),
        *(
            (heard, confidence, terms, heard)
            for confidence in (0.2, 0.6, 0.99, None)
            for heard, terms in (
                ("Deactivate it and unsubscribe me.", "activate|subscribe"),
                ("Take 15 milligrams on flight 250.", "50 milligrams|flight 215"),
                ("It is hypotension, and I am not insured.", "hypertension|uninsured"),
                ("Tell us who it is for. I'd like it.", "US|IT|WHO|ID"),
                ("It is 35 dollars, or 1.5 percent.", "3.5|15"),
            )
        ),
        ("Seven, then five.", 0.4, "Kevin|Vive", "Seven, then five."),
        ("It went click. House prices fell.", 0.5, "ClickHouse", "It went click. House prices fell."),
        ("Grade C, or a B.", 0.99, "C++|C#|?!", "Grade C, or a B."),
    ],
)
def test_words_that_sound_like_a_keyterm(heard, confidence, terms, expected):
    assert (
        text_of(respell(spread(heard, 0, 3, confidence), SttOptions("en", tuple(terms.split("|")))))
        == expected
    )


@given(st.text(max_size=60), st.lists(st.text(max_size=12), max_size=5), st.floats(0, 1))
def test_any_text_keeps_its_order_and_span(text, terms, confidence):
    words = spread(text, 1, 2, confidence)
    respelled = respell(words, SttOptions(keyterms=tuple(terms)))
    assert bool(respelled) == bool(words)
    if words:
        assert (respelled[0].start, respelled[-1].end) == (words[0].start, words[-1].end)
    assert all(word in words or any(term in word.text for term in terms) for word in respelled)


@pytest.mark.parametrize(
    ("prompt", "terms"),
    [
        ("ZyntriQix, Digique Plus, CynapseFive", ["ZyntriQix", "Digique Plus", "CynapseFive"]),
        ("She takes Eliquis, I'm told. Please ask NASA about iPads.", ["Eliquis", "NASA", "iPads"]),
        ("Hello, and welcome to my lecture.", []),
        ("Xeljanz", ["Xeljanz"]),
        ("A tale about Zau al-Makan, Sharrkan and a king.", ["Zau al-Makan", "Sharrkan"]),
        ("", []),
    ],
)
def test_the_names_in_a_prompt(prompt, terms):
    assert terms_in(prompt) == terms
