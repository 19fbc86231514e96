"""Where documents come from: one file for each kind of source."""

from tokmill.corpus.sources.settings import FetchEntry

__all__ = ["FetchEntry"]  # the stage scripts of release 0.1 import it from here
