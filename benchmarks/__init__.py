"""Whole processes of tokmill and of its peers, on the same text and the same cores."""
