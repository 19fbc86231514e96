"""A Hub repo as it stands at one commit."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tokmill.core.errors import TokmillError
from tokmill.core.records import Json
from tokmill.hub import client
from tokmill.hub.errors import HubError
from tokmill.models.model import numbered
from tokmill.release.settings import Publish

T = TypeVar("T")


class File(NamedTuple):
    """A file that we would upload."""

    content: Path | bytes
    size: int
    sha256: str

    @classmethod
    def of(cls, content: bytes) -> "File":
        return cls(content, len(content), hashlib.sha256(content).hexdigest())

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def equals(self, entry: Any) -> bool:
        """Whether an entry of the Hub's listing has this content."""
        if entry is None or entry.size != self.size:
            return False
        if entry.lfs:
            return bool(entry.lfs.sha256 == self.sha256)
        return bool(
            entry.blob_id == hashlib.sha1(b"blob %d\0%b" % (self.size, self.read())).hexdigest()
        )


def _unless_missing(where: str, call: Callable[[], T]) -> T | None:
    try:
        return client.ask(where, call)
    except HubError as error:
        if error.status == 404:
            return None
        raise


def _token_ids(tokenizer: Json) -> dict[str, int]:
    """Of anyone's tokenizer.json, which may be of a family or an age that we cannot load."""
    vocab = tokenizer["model"]["vocab"]
    own = vocab if isinstance(vocab, dict) else numbered(text for text, _ in vocab)
    return own | {each["content"]: each["id"] for each in tokenizer.get("added_tokens", ())}


def check_card(settings: Publish, card: str) -> None:
    """The Hub would refuse a card only in the last commit, when all else is uploaded."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    def problems() -> list[str]:
        address, body = (
            f"{constants.ENDPOINT}/api/validate-yaml",
            {"content": card, "repoType": settings.kind},
        )
        response = get_session().post(address, json=body, headers=build_hf_headers())
        if response.status_code != 400:
            hf_raise_for_status(response)
        return [str(each.get("message")) for each in response.json().get("errors", ())]

    if found := client.ask(settings.repo, problems):
        advice = "correct license in params.yaml" if settings.license else "please report this"
        raise TokmillError(
            f"{settings.repo}: the Hub refuses the card ({found[0][:200]}), "
            f"so nothing is uploaded; {advice}"
        )


class Remote(NamedTuple):
    settings: Publish
    commit: str | None
    private: bool
    files: dict[str, Any]  # the Hub's listing, by path

    @classmethod
    def at(cls, settings: Publish, revision: str | None = None) -> "Remote | None":
        """None if the repo, or the revision, does not exist."""
        from huggingface_hub import HfApi, RepoFile

        api, repo, kind = HfApi(), settings.repo, settings.kind
        info = _unless_missing(repo, lambda: api.repo_info(repo, revision=revision, repo_type=kind))
        if info is None:
            return None
        tree = info.sha and client.ask(
            repo,
            lambda: list(
                api.list_repo_tree(repo, recursive=True, revision=info.sha, repo_type=kind)
            ),
        )
        files = {each.path: each for each in tree or () if isinstance(each, RepoFile)}
        return cls(settings, info.sha, bool(info.private), files)

    def lacking(self, wanted: dict[str, File]) -> list[str]:
        """The wanted files that it does not have, or has with other content."""
        return [name for name, file in wanted.items() if not file.equals(self.files.get(name))]

    def read(self, name: str) -> bytes:
        revision = client.Revision(self.settings.kind, self.settings.repo, str(self.commit))
        return client.download(revision, name).read_bytes()

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name)) if name in self.files else {}
        except ValueError:
            return {}

    def tokens(self, prefix: str) -> dict[int, str] | None:
        """What each id means in the repo; None if it has a vocabulary that we cannot read."""
        try:
            for name in ("tokenizer.json", f"{prefix}tokenizer/tokenizer.json"):
                if name in self.files:
                    ids = _token_ids(json.loads(self.read(name)))
                    break
            else:
                ids = json.loads(self.read("vocab.json")) if "vocab.json" in self.files else {}
                if "vocab.txt" in self.files:
                    ids = numbered(self.read("vocab.txt").decode().removesuffix("\n").split("\n"))
                if not ids and self.files.keys() & {"tokenizer.model", "spiece.model"}:
                    return None
            return {index: text for text, index in ids.items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
