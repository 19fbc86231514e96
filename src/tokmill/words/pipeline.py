"""A shim for the stage scripts of release 0.1: see words/rules.py."""

from tokmill.words.rules import WordRules

Pipeline = WordRules
