"""Talk to the Hugging Face Hub: pinned commits, retries and checked downloads."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from tokmill.core.cache import remembered
from tokmill.core.errors import TokmillError
from tokmill.core.files import read_json
from tokmill.hub.errors import HubBusyError, explain

T = TypeVar("T")

RETRY_SECONDS = (0.25, 0.5, 1, 2, 4)
# The Hub counts requests in windows of five minutes, and says when the next one starts.
MAX_RESET_SECONDS = 600
MAX_RESETS = 5


class Revision(NamedTuple):
    kind: Literal["model", "dataset"]
    repo: str
    name: str  # a branch, a tag or a commit

    @property
    def key(self) -> str:
        """Its name in the pins."""
        return f"{self.kind}s/{self.repo}@{self.name}"

    def head(self) -> str:
        """The commit that the revision names on the Hub now."""
        if re.fullmatch("[0-9a-f]{40}", self.name):
            return self.name
        commit, listing = self._describe()
        remembered("listings", self._replace(name=commit).key, lambda: listing)
        return commit

    def files(self) -> list[str]:
        """Of a commit. The Hub is not asked if `head`, or an earlier call, has been told."""
        return list(json.loads(remembered("listings", self.key, lambda: self._describe()[1])))

    def _describe(self) -> tuple[str, bytes]:
        """Its commit, and the names of its files as JSON."""
        from huggingface_hub import HfApi

        info: Any = ask(
            self.key, lambda: HfApi().repo_info(self.repo, revision=self.name, repo_type=self.kind)
        )
        return str(info.sha), json.dumps([each.rfilename for each in info.siblings or ()]).encode()


CommitOf = Callable[[Revision], str]


def ask_once(where: str, call: Callable[[], T]) -> T:
    """Call a Hub client, and turn its failure into one line."""
    try:
        return call()
    except Exception as error:
        if failure := explain(where, error):
            raise failure from error
        raise


def ask(where: str, call: Callable[[], T]) -> T:
    """Like `ask_once`, with retries, for a call that is safe to repeat."""
    patience = Patience()
    while True:
        try:
            return ask_once(where, call)
        except HubBusyError as error:
            patience.wait(error)


class Patience:
    """Waits between the tries of one call."""

    def __init__(self) -> None:
        self.pauses, self.resets = list(RETRY_SECONDS), MAX_RESETS
        self.deadline = time.monotonic() + 2 * sum(RETRY_SECONDS)  # a client may retry by itself

    def wait(self, error: TokmillError) -> None:
        """Raises `error` when it is time to give up."""
        reset = error.reset if isinstance(error, HubBusyError) else 0
        if reset > MAX_RESET_SECONDS or (reset and not self.resets):
            raise error
        if reset:
            logging.getLogger(__name__).warning("the Hub limits our rate; waiting %d s", reset)
            time.sleep(reset)
            self.resets, self.deadline = self.resets - 1, self.deadline + reset
        elif self.pauses and time.monotonic() < self.deadline:
            time.sleep(self.pauses.pop(0))
        else:
            raise error


def download(revision: Revision, name: str) -> Path:
    """A file at a commit, through the Hub's own cache. Only that commit's file can come back."""
    from huggingface_hub import hf_hub_download

    kind, repo, commit = revision
    where = f"{revision.key}: {name}"
    fetch = partial(hf_hub_download, repo, name, repo_type=kind, revision=commit)
    path = Path(str(ask(where, fetch)))
    return path if _is_whole(path) else Path(str(ask(where, partial(fetch, force_download=True))))


def _is_whole(path: Path) -> bool:
    """The cache names a file after its hash: git's for a small one, else SHA-256.

    Only the first link has that name. With Xet it leads on to one with a hash of another kind.
    """
    expected = path.readlink().name if path.is_symlink() else ""
    if re.fullmatch("[0-9a-f]{40}", expected):
        state = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    elif re.fullmatch("[0-9a-f]{64}", expected):
        state = hashlib.sha256()
    else:
        return True
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: state).hexdigest() == expected


def pinned_commits(pins: Path) -> CommitOf:
    """Gives a revision's pinned commit; one that has no pin yet is resolved now."""
    known = read_json(pins).get("hub", {}) if pins.exists() else {}
    return lambda revision: str(known.get(revision.key) or revision.head())
