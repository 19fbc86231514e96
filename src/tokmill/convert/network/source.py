"""A model as `save_pretrained` wrote it, in a folder or on the Hub."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG
from tokmill.convert.network.tensors import Stored, read_header
from tokmill.convert.pretrained import NoTokenizerError, is_hub_name, read_folder, read_hub
from tokmill.core.errors import TokmillError, first_line
from tokmill.core.files import files_under
from tokmill.core.records import Json
from tokmill.hub.client import Revision, download
from tokmill.hub.errors import HubError
from tokmill.models.tokenizer import Tokenizer

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
GENERATION = "generation_config.json"
# Files that hold no ids: licences, a model's own code, its processors, and the further modules of
# sentence-transformers
CARRIED = re.compile(
    r"(LICEN[CS]E|NOTICE|USE_POLICY)[\w.-]*|\w+\.py|\w*processor_config\.json|modules\.json"
    r"|\w*sentence_\w+\.json|\d+_\w+/(config\.json|model\.safetensors|pytorch_model\.bin)"
)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        problem = f"its {name} is damaged ({first_line(error)})"
        raise RefusedError(f"{problem}; download or save the model again") from None


class Network(NamedTuple):
    name: str  # for messages
    files: list[str]
    at: Path | Revision  # a folder, or a commit

    @classmethod
    def in_folder(cls, folder: Path) -> "Network":
        if not folder.is_dir():
            raise TokmillError(f"{folder} is no folder; name one that save_pretrained wrote")
        return cls(str(folder), [*files_under(folder)], folder)

    @classmethod
    def on_hub(cls, commit: Revision) -> "Network":
        return cls(commit.repo, sorted(commit.files()), commit)

    @classmethod
    def named(cls, name: str) -> "Network":
        """A name is taken for a repo only if nothing here has it."""
        if not is_hub_name(name):
            return cls.in_folder(Path(name).expanduser())
        try:
            commit = Revision("model", name, "main").head()
        except HubError as error:
            raise TokmillError(f"{name} is no folder here; and as a Hub repo, {error}") from None
        return cls.on_hub(Revision("model", name, commit))

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Say which model a refusal is about."""
        try:
            yield
        except RefusedError as error:
            raise RefusedError(f"{self.name}: {error}") from None

    def path(self, name: str) -> Path:
        if name not in self.files:
            raise RefusedError(f"it has no {name}; save the model with save_pretrained")
        return self.at / name if isinstance(self.at, Path) else download(self.at, name)

    def json(self, name: str) -> Json:
        with _reading(name):
            return {**json.loads(self.path(name).read_bytes())}

    def tokenizer(self) -> Tokenizer:
        if isinstance(self.at, Revision):
            return read_hub(self.at.repo, self.at.name)[0]
        try:
            return read_folder(self.at)
        except NoTokenizerError:
            raise RefusedError(
                "it has no tokenizer, which must say what its rows stand for; save the one that it "
                "was trained with into that folder"
            ) from None

    @property
    def repo(self) -> str | None:
        return self.at.repo if isinstance(self.at, Revision) else None

    @property
    def is_sharded(self) -> bool:
        return INDEX in self.files and WEIGHTS not in self.files

    def shards(self) -> list[str]:
        if not self.is_sharded:
            return [WEIGHTS]
        with _reading(INDEX):
            return sorted({*self.json(INDEX)["weight_map"].values()})

    def header(self, shard: str) -> tuple[dict[str, Stored], dict[str, str]]:
        with _reading(shard):
            return read_header(self.path(shard))

    def tensors(self) -> dict[str, Stored]:
        return {name: x for shard in self.shards() for name, x in self.header(shard)[0].items()}

    def carried(self) -> list[str]:
        return [name for name in self.files if CARRIED.fullmatch(name)]

    def inputs(self) -> list[str]:
        """The files that fitting reads, but for the tokenizer's."""
        configs = [name for name in (MODEL_CONFIG, GENERATION, INDEX) if name in self.files]
        return [*configs, *self.shards(), *self.carried()]
