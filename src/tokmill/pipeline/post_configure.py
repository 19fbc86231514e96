"""post_configure: a model, made into a folder that `AutoTokenizer` loads."""

from pathlib import Path

from tokmill.core.errors import within
from tokmill.core.files import digest, write_json
from tokmill.core.phrases import plural
from tokmill.core.records import Json
from tokmill.core.settings import Settings, VocabSize
from tokmill.core.work.manifest import open_artifact
from tokmill.export.huggingface import write_folder
from tokmill.models.assemble import (
    Assembly,
    assemble,
    check_tokens,
    smaller,
    template_warnings,
    with_special_tokens,
)
from tokmill.models.chat_template import read_template, template_file
from tokmill.models.families import read_model
from tokmill.models.new_tokens import NEW_TOKENS, read_new_tokens
from tokmill.models.old_ids import read_old_ids, write_old_ids
from tokmill.models.post_processors import around
from tokmill.models.tokenizer import Config, TokenizerFigures
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import inputs_folder
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.under_dvc import check_pin
from tokmill.words.scripts import split_name
from tokmill.words.sketch import carry_sketch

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
    model, inherited = read_model(model_folder), Config.read(model_folder)
    with in_params(f"tokenizers.{out.name}"):
        if settings.vocab_size:
            with within("vocab_size"):
                model = smaller(model, settings.vocab_size)
        check_tokens(settings, settings.model, model.specials, inherited.roles)
        model, added = with_special_tokens(model, settings.add_special_tokens)
        template = read_template(settings.chat_template, inputs_folder())
    if path := template_file(settings.chat_template, inputs_folder()):
        check_pin(lambda: path, digest(template), lambda pins: pins["tokenizers"][out.name])
    tokenizer = assemble(model, inherited, settings, template)
    out.warn(*template_warnings(tokenizer, template), *write_folder(out.folder, tokenizer))
    if (new := read_new_tokens(model_folder)) is not None or added:
        kept = [each for each in new or () if each.id < model.size - len(added)]
        write_json(out.folder / NEW_TOKENS, kept + added)
    if (old_ids := read_old_ids(model_folder)) is not None:
        write_old_ids(out.folder, old_ids[: model.size - len(added)])
    carry_sketch([source], out.folder)
    roles = tokenizer.config.roles
    ids = {role: model.ids[token] for role, token in roles.items()}
    figures = TokenizerFigures(
        model.family, model.size, ids, around(tokenizer.model), split_name(model.rules)
    )
    out.describe(recorded(settings), figures, [source])
    named = "".join(f", {role.removesuffix('_token')} {token}" for role, token in roles.items())
    grown = f" ({len(added):,} new: see {NEW_TOKENS})" if added else ""
    chat = ", and a chat template" if tokenizer.config.chat_template else ""
    return f"{out.label}: {plural(model.size, 'token')}{grown}{named}{chat}"
