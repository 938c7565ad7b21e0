"""Small words that show where a phrase begins, and so where a long sentence can be cut."""

import re

CONJUNCTIONS = frozenset(
    re.split(
        " ", "and but or so because although though while when where which who that if unless until since"
    )
)
PREPOSITIONS = frozenset(
    re.split(
        " ", "to for with without from in on at by about after before during between through into as than"
    )
)
# A pause after one of these sounds like a stumble.
BOUND_TO_NEXT_WORD = (
    CONJUNCTIONS | PREPOSITIONS | {"via", "a", "an", "the", "of", "my", "your", "our", "their", "i"}
)
