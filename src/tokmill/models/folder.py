"""Read a tokenizer from a folder that anyone wrote."""

from pathlib import Path

from tokmill.models.assemble import Assembly, assemble
from tokmill.models.families import read_any_model
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.pretrained import Pretrained, local_files, read_pretrained
from tokmill.models.tokenizer import Config, Tokenizer


def read_folder(path: Path) -> Tokenizer:
    files = local_files(Pretrained(path=str(path)), Path())
    if TOKENIZER_FILE not in files:
        problem = f"has no {TOKENIZER_FILE}" if path.is_dir() else "does not exist"
        raise FileNotFoundError(
            f"{path} {problem}; give a folder that save or the pipeline wrote, "
            "or one from huggingface_hub.snapshot_download"
        )
    if path.is_dir() and (config := Config.read(path)).is_ours:
        return Tokenizer(read_any_model(path), config)
    theirs = read_pretrained(Pretrained(path=str(path)), files)  # with roles as transformers has
    config = assemble(theirs.model, theirs.config, Assembly(), None).config
    return Tokenizer(theirs.model, config)
