"""Hub datasets as a source.

`datasets` only says which files make up a config and a split. We download those by commit and
read them ourselves, because `load_dataset` falls back to whatever revision it has cached.
"""

from typing import Any

from tokmill.core import hub
from tokmill.core.errors import first_line, suggest
from tokmill.core.params import mistake
from tokmill.corpus.inputs import InputFile
from tokmill.corpus.sources import Source


def list_files(source: Source, commit: str, where: str) -> list[InputFile]:
    from huggingface_hub import HfApi, RepoFile

    revision = hub.Revision("dataset", str(source.hub), commit)
    tree = hub.ask(
        revision.key,
        lambda: list(
            HfApi().list_repo_tree(
                revision.repo, recursive=True, revision=commit, repo_type="dataset"
            )
        ),
    )
    files = {each.path: each for each in tree if isinstance(each, RepoFile)}
    if "README.md" in files:  # `datasets` takes a failed download for a repo without configs
        hub.download(revision, "README.md")
    try:
        names = hub.ask(revision.key, lambda: _split_files(source, commit, where))
    except (FileNotFoundError, ValueError) as error:
        raise mistake(where, f"{source.hub} has no data to read ({first_line(error)})") from None
    home = f"{source.hub}@{commit}"
    return [InputFile(name, files[name].size, files[name].blob_id, "hub", home) for name in names]


def _split_files(source: Source, commit: str, where: str) -> list[str]:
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
        raise mistake(f"{where}.config", f"{source.hub} has no {name}; {suggest(name, configs)}")
    config = configs[name]
    base = module.builder_kwargs["base_path"]
    config._resolve_data_files(base, datasets.DownloadConfig())
    splits = {str(split): files for split, files in config.data_files.items()}
    split = source.split or "train"
    if split not in splits:
        raise mistake(f"{where}.split", f"{source.hub} has no {split}; {suggest(split, splits)}")
    return [url.removeprefix(f"{base}/") for url in splits[split]]


def parquet_rows(file: InputFile) -> int:
    """The rows of a Parquet file, from its footer alone."""
    import pyarrow.parquet as pq
    from huggingface_hub import HfFileSystem

    def read() -> int:
        with HfFileSystem().open(f"datasets/{file.home}/{file.name}", cache_type="none") as stream:
            return int(pq.read_metadata(stream).num_rows)

    return hub.ask(file.name, read)
