"""One reader for each input format, and their table in formats.py.

A reader yields `(record, content)`. The record is the line on which a document starts; or, in a
format that has no lines to go by, its number. Both count from 1.
"""
