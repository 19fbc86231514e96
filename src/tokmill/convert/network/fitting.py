"""Write a model's folder anew, with another tokenizer, and with weights and configs that fit it."""

import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from tokmill.convert.checking import RefusedError
from tokmill.convert.huggingface import MODEL_CONFIG, rebuilt_split, write_folder
from tokmill.convert.network.configs import Renumbering, pad_shift, text_part
from tokmill.convert.network.losses import losses
from tokmill.convert.network.matching import match
from tokmill.convert.network.misfit import OVERRULE, misfit, sizes
from tokmill.convert.network.source import GENERATION, INDEX, Network
from tokmill.convert.network.stamp import KEY, Stamp, read_stamp, tensor_hash, tokens_hash
from tokmill.convert.network.tables import EMBEDDINGS, POSITIONS, find_tables, fitted, shifted
from tokmill.convert.network.tensors import Stored, Written, write_file
from tokmill.core.cache import cache_folder
from tokmill.core.errors import TokmillError
from tokmill.core.files import (
    digest,
    files_under,
    fingerprint,
    locked,
    replacing_folder,
    write_json,
)
from tokmill.core.phrases import plural, size
from tokmill.core.records import Json, to_json
from tokmill.models.tokenizer import Tokenizer

RECEIPT = ".tokmill-export"  # a hash of what an export wrote, which a later one may replace
PUT_BACK = "put back the tokenizer that it was trained with, or give the original model"


@dataclass(frozen=True)
class Rows:
    """Of each table."""

    copied: int
    made: int
    without_pieces: int  # of those made
    dropped: int
    made_before: int = 0  # of those copied, at most: an earlier export made them, and none trained

    def __str__(self) -> str:
        plain = f" ({self.without_pieces:,} with no pieces)" if self.without_pieces else ""
        copied = plural(self.copied, "row")
        return f"copied {copied}, made {self.made:,}{plain}, and dropped {self.dropped:,}"


def _check_own(old: Tokenizer, config: Json, tables: dict[str, Stored]) -> None:
    """Every row would be wrong if another tokenizer had been saved over the model's own."""
    embeddings = next(iter(tables.values()))
    heads = (
        x
        for name, x in tables.items()
        if name.endswith("weight") and not EMBEDDINGS.fullmatch(name)
    )
    rows, added = embeddings.shape[0], {each.id for each in old.model.added}
    if not added.issuperset(range(rows, old.model.size)):
        problem = f"{sizes(old.model, rows)}; {PUT_BACK}"
    elif found := misfit(old, config, embeddings, next(heads, embeddings)):
        problem = f"{found}; {PUT_BACK}; or {OVERRULE}"
    else:
        return
    raise RefusedError(f"its weights do not fit the tokenizer beside them: {problem}")


def _positions(tensors: dict[str, Stored], by: int) -> dict[str, Written]:
    if not (names := [name for name in tensors if POSITIONS.fullmatch(name)]):
        raise RefusedError("its table of positions is not to be found; keep the pad token's id")
    return {name: shifted(tensors[name], by) for name in names}


def write_network(folder: Path, tokenizer: Tokenizer, network: Network) -> tuple[Rows, list[str]]:
    """All but the tokenizer's files, into a draft folder. Also returns warnings."""
    with network.naming():
        return _write(folder, tokenizer, network)


def _write(folder: Path, tokenizer: Tokenizer, network: Network) -> tuple[Rows, list[str]]:
    before, old, tensors = network.json(MODEL_CONFIG), network.tokenizer(), network.tensors()
    tables, rows = find_tables(tensors, text_part(before).get("vocab_size"))
    _check_own(old, before, {name: tensors[name] for name in tables})
    matching, used = match(old, tokenizer, rows), min(rows, old.model.size)
    warnings = losses(old, tokenizer, matching)
    new = {name: fitted(name, tensors[name], matching, used) for name in tables}

    renumbering = Renumbering(old, tokenizer, matching, rows)
    config = renumbering.config(before)
    if shift := pad_shift(before, config):
        new |= (positions := _positions(tensors, shift))
        config["max_position_embeddings"] = length = next(iter(positions.values())).shape[0]
        if shift > length - shift:
            cost = size(sum(each.size - tensors[name].size for name, each in positions.items()))
            warnings.append(
                f"the model counts positions from its pad id, so the new one adds {shift:,} unused "
                f"rows ({cost}) to their table; to avoid that, keep "
                f"{old.config.roles.get('pad_token', 'its own')} as pad_token, with a low id"
            )
    if GENERATION in network.files:
        write_json(folder / GENERATION, renumbering.generation(network.json(GENERATION)))

    for name in network.carried():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(network.path(name), folder / name)
    written = {name: Written(x.dtype, x.shape, x.size, x.blocks()) for name, x in tensors.items()}
    written |= new
    for shard in network.shards():
        names, metadata = network.header(shard)
        (folder / shard).parent.mkdir(parents=True, exist_ok=True)
        write_file(folder / shard, {name: written[name] for name in names}, metadata)
    if network.is_sharded:
        totals = {
            "total_parameters": sum(math.prod(each.shape) for each in written.values()),
            "total_size": sum(each.size for each in written.values()),
        }
        write_json(folder / INDEX, network.json(INDEX) | {"metadata": totals})

    earlier, made_before = read_stamp(before), 0
    if earlier and earlier.embeddings_hash == tensor_hash(tensors[tables[0]]):
        made_before = min(earlier.untrained, len(matching.copied))
    made, kept = [*matching.made.values()], {*matching.copied.values()}
    stamp = Stamp(
        tokenizer.model.size,
        tokens_hash(tokenizer.model, tokenizer.model.size),
        made_before + len(made),
        tensor_hash(Network.in_folder(folder).tensors()[tables[0]]),
        network.repo or (earlier.base_model if earlier else None),
    )
    write_json(folder / MODEL_CONFIG, config | {KEY: to_json(stamp)})

    warnings += dict.fromkeys(renumbering.warnings)
    warnings += rebuilt_split((folder / MODEL_CONFIG).read_bytes(), tokenizer.model)
    counts = Rows(len(matching.copied), len(made), made.count([]), rows - len(kept), made_before)
    return counts, warnings


def _receipt(folder: Path) -> bytes:
    files = {name: path for name, path in files_under(folder).items() if name != RECEIPT}
    return digest({name: fingerprint(path) for name, path in files.items()}).encode() + b"\n"


def _check_free(target: Path, network: Network) -> None:
    """The folder is replaced whole, so it must hold nothing of the user's, such as training."""
    folder, receipt = target.resolve(), target / RECEIPT
    if isinstance(network.at, Path) and network.at.resolve().is_relative_to(folder):
        problem = "holds the model that is read"
    elif folder == Path.cwd():
        problem = "is the current folder"
    elif folder.exists() and not folder.is_dir():
        problem = "is a file"
    elif (
        not folder.exists()
        or not any(folder.iterdir())
        or (receipt.is_file() and receipt.read_bytes() == _receipt(folder))
    ):
        return
    else:
        problem = "has files that no export wrote, or that have changed since"
    raise TokmillError(f"{target} {problem}; name a new folder")


def export_model(target: Path, tokenizer: Tokenizer, model: str) -> tuple[Rows, list[str]]:
    """`model` is a folder or a Hub name."""
    network, folder = Network.named(model), target.resolve()
    with locked(cache_folder("locks") / digest(str(folder))):
        _check_free(target, network)
        with replacing_folder(folder) as draft:
            rows, warnings = write_network(draft, tokenizer, network)
            # Without id maps, since this network is the start of whatever follows.
            warnings += write_folder(draft, replace(tokenizer, new_tokens=None, old_ids=None))
            (draft / RECEIPT).write_bytes(_receipt(draft))
    return rows, warnings
