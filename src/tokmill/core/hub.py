"""Talk to the Hugging Face Hub: pinned commits, retries and plain errors."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.files import read_json

T = TypeVar("T")

LOG_IN = "run hf auth login, or set HF_TOKEN"
RETRY_SECONDS = (0.25, 0.5, 1, 2, 4)
_BUSY = (408, 429, 500, 502, 503, 504)


class HubBusyError(TokmillError):
    """The Hub did not answer, or asked us to come back later."""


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
        from huggingface_hub import HfApi

        info = ask(
            self.key, lambda: HfApi().repo_info(self.repo, revision=self.name, repo_type=self.kind)
        )
        return str(info.sha)


CommitOf = Callable[[Revision], str]


def pinned_commits(pins: Path) -> CommitOf:
    """Gives a revision's pinned commit; one that has no pin yet is resolved now."""
    known = read_json(pins).get("hub", {}) if pins.exists() else {}
    return lambda revision: str(known.get(revision.key) or revision.head())


def ask_once(where: str, call: Callable[[], T]) -> T:
    """Call a Hub client, and turn its failure into one line."""
    from huggingface_hub import get_token
    from huggingface_hub.utils import disable_progress_bars, logging  # type: ignore[attr-defined]

    disable_progress_bars()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        return call()
    except Exception as error:
        if not _from_hub(error):
            raise
        status = getattr(getattr(error, "response", None), "status_code", None)
        detail = getattr(error, "server_message", None) or first_line(error)
        if token := get_token():
            detail = detail.replace(token, "***")
        if status is None or status in _BUSY:
            reason = f"HTTP {status}" if status else type(error).__name__
            raise HubBusyError(
                f"{where}: the Hub cannot be reached ({reason}); check the network, and run again"
            ) from None
        if status in (401, 403, 404):
            raise TokmillError(
                f"{where}: not found, or not open to you (HTTP {status}); "
                f"check the name and revision, and for a private repo {LOG_IN}"
            ) from error
        raise TokmillError(f"{where}: the Hub refused with HTTP {status}: {detail}") from error


def _from_hub(error: Exception) -> bool:
    homes = ("huggingface_hub", "httpx", "httpcore")
    return type(error).__module__.startswith(homes) or isinstance(error, ConnectionError)


def ask(where: str, call: Callable[[], T]) -> T:
    """Like `ask_once`, with retries, for a call that is safe to repeat."""
    deadline = time.monotonic() + 2 * sum(RETRY_SECONDS)
    for seconds in RETRY_SECONDS:
        try:
            return ask_once(where, call)
        except HubBusyError:
            if time.monotonic() > deadline:  # the client has been retrying by itself
                raise
            time.sleep(seconds)
    return ask_once(where, call)


def download(revision: Revision, name: str) -> Path:
    """A file at a commit, through the Hub's own cache. Only that commit's file can come back."""
    from huggingface_hub import hf_hub_download

    kind, repo, commit = revision
    where = f"{revision.key}: {name}"
    return Path(ask(where, lambda: hf_hub_download(repo, name, repo_type=kind, revision=commit)))
