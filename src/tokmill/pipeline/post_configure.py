"""post_configure: a model, made into a folder that `AutoTokenizer` loads."""

from pathlib import Path

from tokmill.chat.templates import lost_system_prompt, read_template, template_file
from tokmill.convert.huggingface import write_folder
from tokmill.core.errors import within
from tokmill.core.files import digest
from tokmill.core.phrases import plural
from tokmill.core.records import Json
from tokmill.core.settings import Settings, VocabSize
from tokmill.core.work.manifest import open_artifact
from tokmill.count.sketch import carry_sketch
from tokmill.models.assemble import (
    Assembly,
    assemble,
    smaller,
)
from tokmill.models.post_processors import around
from tokmill.models.tokenizer import (
    NEW_TOKENS,
    Tokenizer,
    TokenizerFigures,
)
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import check_pin, inputs_folder
from tokmill.pipeline.script import run_stage
from tokmill.split.scripts import split_name

__all__ = ["Params", "TokenizerEntry", "output", "post_configure", "run_stage"]


class _OfModel(Settings):
    model: str
    """An entry of `bpe`, `wordpiece`, `unigram`, `pretrained`, `extend` or `trim`."""
    vocab_size: VocabSize | None = None
    """Cut the model down to its first tokens, which equals training to that size."""


class TokenizerEntry(Assembly, _OfModel):
    """A model with the roles of its tokens. What is not set stays as a pretrained model has it."""


def recorded(settings: TokenizerEntry) -> Json:
    """The settings for a manifest, which holds no path."""
    from_file = template_file(settings.chat_template, Path())
    return settings.plain(*settings.at_default("add_special_tokens")) | (
        {"chat_template": "file"} if from_file else {}
    )


def post_configure(model_folder: Path, settings: TokenizerEntry, out: Output) -> str:
    source = open_artifact(model_folder)
    source.verify()
    base = Tokenizer.read(model_folder)
    with in_params(f"tokenizers.{out.name}"):
        if settings.vocab_size:
            with within("vocab_size"):
                base = smaller(base, settings.vocab_size)
        template = read_template(settings.chat_template, inputs_folder())
        tokenizer, warnings = assemble(base, settings, template, settings.model)
    if template and (path := template_file(settings.chat_template, inputs_folder())):
        check_pin(lambda: path, digest(template.source), lambda pins: pins["tokenizers"][out.name])
    out.warn(*lost_system_prompt(base.config, template))
    out.warn(*warnings, *write_folder(out.folder, tokenizer))
    carry_sketch([source], out.folder)
    model, roles = tokenizer.model, tokenizer.config.roles
    ids = {role: model.ids[token] for role, token in roles.items()}
    figures = TokenizerFigures(
        model.family, model.size, ids, around(model), split_name(model.rules)
    )
    out.describe(recorded(settings), figures, [source])
    named = "".join(f", {role.removesuffix('_token')} {token}" for role, token in roles.items())
    added = len(tokenizer.new_tokens or ())
    grown = f" ({added:,} new: see {NEW_TOKENS})" if added else ""
    chat = ", and a chat template" if tokenizer.config.chat_template else ""
    return f"{out.label}: {plural(model.size, 'token')}{grown}{named}{chat}"
