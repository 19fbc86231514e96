"""The whole of params.yaml, as one typed object."""

from pydantic import Field

from tokmill.chunks.settings import Chunks
from tokmill.clean.filtering import Clean
from tokmill.core.settings import Settings
from tokmill.fetch.sources.source import Sources
from tokmill.models.pretrained import Pretrained
from tokmill.pipeline.extend_bpe import ExtendEntry
from tokmill.pipeline.post_configure import TokenizerEntry
from tokmill.pipeline.stages import STAGES, sections_of
from tokmill.pipeline.train_bpe import BpeEntry
from tokmill.pipeline.train_unigram import UnigramEntry
from tokmill.pipeline.train_wordpiece import WordPieceEntry
from tokmill.pipeline.trim import TrimEntry
from tokmill.release.settings import Publish
from tokmill.report.settings import Evaluate

MODEL_SECTIONS = sections_of("models")

Original = BpeEntry | WordPieceEntry | UnigramEntry | Pretrained
Derived = ExtendEntry | TrimEntry  # these have a base


class Corpus(Settings):
    """Documents from some sources, cleaned together."""

    sources: Sources
    """Read in order."""
    clean: Clean = Field(default_factory=Clean)
    """What is repaired, dropped and held out."""

    @property
    def has_own_heldout(self) -> bool:
        return any(source.use == "heldout" for source in self.sources)


class Project(Settings):
    """A tokmill pipeline. Each section maps names to entries, and may be left out."""

    corpora: dict[str, Corpus] = {}
    """Text, for fetch and clean."""
    bpe: dict[str, BpeEntry] = {}
    """BPE models to train."""
    wordpiece: dict[str, WordPieceEntry] = {}
    """WordPiece models to train."""
    unigram: dict[str, UnigramEntry] = {}
    """Unigram models to train."""
    pretrained: dict[str, Pretrained] = {}
    """Models that exist already."""
    extend: dict[str, ExtendEntry] = {}
    """BPE models to train further."""
    trim: dict[str, TrimEntry] = {}
    """Models to make smaller."""
    tokenizers: dict[str, TokenizerEntry] = {}
    """Folders for `AutoTokenizer`."""
    evaluate: dict[str, Evaluate] = {}
    """Comparisons of tokenizers."""
    chunks: dict[str, Chunks] = {}
    """Training data."""
    publish: dict[str, Publish] = {}
    """Releases for the Hub."""

    @property
    def models(self) -> dict[str, Original | Derived]:
        return {name: each for key in MODEL_SECTIONS for name, each in getattr(self, key).items()}

    @property
    def artifacts(self) -> list[str]:
        """Every folder that the pipeline builds, such as `clean/web`."""
        return [f"{each.folder}/{name}" for each in STAGES for name in getattr(self, each.section)]

    def origin(self, model: str) -> Original:
        """The model at the start of a chain of extensions and trims."""
        entry = self.models[model]
        return self.origin(entry.base) if isinstance(entry, Derived) else entry
