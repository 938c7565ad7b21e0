"""Respells the words that espeak-ng would say wrongly."""

from antiphon.models.text.english.numerals import letters
from antiphon.models.text.rules import Rules

rules = Rules()
rules.replace(r"\b(?i:m+-?hm+)\b", "uh-huh")
rules.replace(r"\b(?i:mmm+)\b", "hmm")
rules.replace(r"\b(?i:shh+)\b", "shush")
rules.replace(r"\b([A-Z]{2,})s\b", r"\1's")  # it drops the plural of "LLMs"
rules.replace(r"\b(?:ETA|FAQ)\b", lambda match: letters(match[0]))
rules.replace(r"\bSaaS\b", "sass")
rules.replace(r"(?<=\w[ -])A\b(?!')|\bA(?=-|$| (?:and|or|is|to)\b)", "eigh")  # the letter A
