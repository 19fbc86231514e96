"""Hub datasets as a source.

`datasets` only says which files make up a config and a split. We download those by commit and
read them ourselves, because `load_dataset` falls back to whatever revision it has cached.
"""

import re
from collections.abc import Iterable
from typing import IO, Any

from tokmill.core.errors import SettingError, first_line, suggest
from tokmill.fetch.readers.formats import format_of
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.hub import client


def list_files(source: Source, commit: str) -> list[InputFile]:
    from huggingface_hub import HfApi, RepoFile

    revision = client.Revision("dataset", str(source.hub), commit)
    tree = client.ask(
        revision.key,
        lambda: list(
            HfApi().list_repo_tree(
                revision.repo, recursive=True, revision=commit, repo_type="dataset"
            )
        ),
    )
    files = {each.path: each for each in tree if isinstance(each, RepoFile)}
    if "README.md" in files:  # `datasets` takes a failed download for a repo without configs
        client.download(revision, "README.md")
    script = f"{revision.repo.rpartition('/')[2]}.py"
    if script in files and not _has_data(files, source):
        raise SettingError(
            "",
            f"{source.hub} is a loading script ({script}), which tokmill does not run; name the "
            "files that it downloads under path, or try revision: refs/convert/parquet",
        )
    try:
        names = client.ask(revision.key, lambda: _split_files(source, commit))
    except SettingError:
        raise
    except (FileNotFoundError, ValueError) as error:
        raise SettingError("", f"{source.hub} has no data to read ({first_line(error)})") from None
    address = f"{source.hub}@{commit}"
    return [
        InputFile(name, files[name].size, files[name].blob_id, "hub", address, name, _open)
        for name in names
    ]


def _has_data(names: Iterable[str], source: Source) -> bool:
    """Beside a script, a text file is a list of addresses, unless the user says how to read it."""
    if source.model_fields_set & {"format", "documents"}:
        return True
    data = (name for name in names if not re.search(r"dataset_infos?\.json$|(^|/)dummy/", name))
    return any(format_of(name, source) != "txt" for name in data)


def _open(file: InputFile) -> IO[bytes]:
    repo, commit = file.address.split("@")
    return client.download(client.Revision("dataset", repo, commit), file.name).open("rb")


def _split_files(source: Source, commit: str) -> list[str]:
    import datasets
    from datasets.load import HubDatasetModuleFactory

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.disable_progress_bars()
    module = HubDatasetModuleFactory(source.hub, commit_hash=commit).get_module()
    found = module.builder_configs_parameters
    configs: dict[str, Any] = {each.name: each for each in found.builder_configs}
    only = next(iter(configs)) if len(configs) == 1 else "default"
    name = source.config or found.default_config_name or only
    if name not in configs:
        raise SettingError("config", f"{source.hub} has no {name}; {suggest(name, configs)}")
    config = configs[name]
    base = module.builder_kwargs["base_path"]
    resolved = config.data_files
    if isinstance(resolved, datasets.data_files.DataFilesPatternsDict):
        resolved = resolved.resolve(f"{base}/{config.data_dir}" if config.data_dir else base)
    splits = {str(split): files for split, files in resolved.items()}
    split = source.split or "train"
    if split not in splits:
        raise SettingError("split", f"{source.hub} has no {split}; {suggest(split, splits)}")
    return [url.removeprefix(f"{base}/") for url in splits[split]]


def parquet_rows(file: InputFile) -> int:
    """The rows of a Parquet file, from its footer alone."""
    import pyarrow.parquet as pq
    from huggingface_hub import HfFileSystem

    def read() -> int:
        with HfFileSystem().open(
            f"datasets/{file.address}/{file.name}", cache_type="none"
        ) as stream:
            return int(pq.read_metadata(stream).num_rows)

    return client.ask(file.name, read)
