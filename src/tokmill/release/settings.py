"""The settings of publish."""

import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from tokmill.core.records import Json
from tokmill.core.settings import NAME, Repo, Settings


class ModelWeights(Settings):
    """A model as `save_pretrained` wrote it, with its tokenizer. It has one of `hub` and `path`."""

    hub: Repo | None = None
    """A model repo on the Hugging Face Hub."""
    revision: str | None = None
    """A branch, tag or commit of that repo; `main` by default."""
    path: str | None = None
    """A folder."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.hub is None) == (self.path is None):
            raise ValueError("give exactly one of hub and path")
        if self.revision and not self.hub:
            raise ValueError("revision belongs to hub; remove it")
        return self


class Publish(Settings):
    """An artifact and the Hub repo that it goes to."""

    artifact: str
    """`tokenizers/NAME`, for a model repo; or `chunks/NAME`, for a dataset repo."""
    repo: Repo
    """Such as `me/name`."""
    private: bool = True
    """A new repo is made private, and a public one is refused."""
    tag: str | None = None
    """A tag for the commit. It is never moved, so a changed release needs a new one."""
    license: str | None = None
    """A Hub licence identifier for the card, such as `apache-2.0`."""
    weights: ModelWeights | None = None
    """A model to release with a tokenizer, fitted to it as `tokmill export transformers` does."""

    @model_validator(mode="after")
    def _weights_need_tokenizer(self) -> Self:
        if self.weights and self.kind != "model":
            raise ValueError("weights go with a tokenizer, and not with chunks; remove them")
        return self

    def recorded(self) -> Json:
        """For a release, which holds no path."""
        return self.plain() | ({"weights": self.weights.plain("path")} if self.weights else {})

    @field_validator("artifact")
    @classmethod
    def _publishable(cls, artifact: str) -> str:
        section, _, name = artifact.partition("/")
        if section not in ("tokenizers", "chunks") or not NAME.fullmatch(name):
            raise ValueError(f"expected tokenizers/NAME or chunks/NAME, not {artifact!r}")
        return artifact

    @field_validator("repo")
    @classmethod
    def _with_owner(cls, repo: str) -> str:
        if "/" not in repo:
            raise ValueError(f"name the owner too, as in me/{repo}")
        return repo

    @field_validator("tag")
    @classmethod
    def _git_name(cls, tag: str | None) -> str | None:
        if tag is not None and (not re.fullmatch(r"\w+([.-]\w+)*", tag, re.ASCII) or tag == "main"):
            raise ValueError(f"expected a tag such as v1.0, not {tag!r}")
        return tag

    @property
    def kind(self) -> Literal["model", "dataset"]:
        return "model" if self.artifact.startswith("tokenizers/") else "dataset"
