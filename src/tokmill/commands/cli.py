"""The `tokmill` command. Each subcommand imports only what it needs."""

import argparse
import json
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from tokmill.core.errors import TokmillError
from tokmill.pipeline.script import run_command

TOKENIZER = "tokenizers/NAME, a folder, a file or a Hub repo"


def _rows(text: str) -> range:
    start, colon, stop = text.partition(":")
    if not (start or "0").isdecimal() or (colon and not stop.isdecimal()):
        raise argparse.ArgumentTypeError("expected a row such as 5, or rows such as 0:10")
    return range(int(start or 0), int(stop) if colon else int(start or 0) + 1)


def _number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("expected a whole number, from 0 on")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tokmill", description="Reproducible tokenizers and packed training data."
    )
    parser.add_argument("--version", action="version", version=f"tokmill {version('tokmill')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    def add_text(parser: argparse.ArgumentParser, *, required: bool) -> None:
        parser.add_argument(
            "--from",
            dest="paths",
            nargs="+",
            action="extend",
            default=[],
            required=required,
            metavar="PATH",
            help="your text: a file, a folder, or a glob in quotes",
        )

    compare = command("compare", "what your text costs under some tokenizers, and what they lose")
    compare.usage = "%(prog)s TOKENIZER... --from PATH... [options]"  # --from takes all after it
    compare.add_argument("tokenizers", nargs="+", metavar="TOKENIZER", help=TOKENIZER)
    add_text(compare, required=True)
    compare.add_argument("--out", metavar="FOLDER", help="write metrics.json and report.html there")
    compare.add_argument(
        "--sample", metavar="SIZE", help="measure about so much of a larger text (default 5MB)"
    )
    compare.add_argument(
        "--set",
        dest="settings",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting for reading the text, as of a source: field=body, documents=line, "
        "on_error=skip, source_field=language",
    )
    init = command("init", "make a folder into a project")
    init.add_argument("folder", type=Path, metavar="DIR")
    add_text(init, required=False)
    init.add_argument(
        "--tokenizer", metavar="REPO", help="an existing one to use: a Hub repo, or a folder"
    )
    init.add_argument(
        "--job",
        choices=("tokenizer", "pretrain", "finetune", "adapt"),
        help="train a new tokenizer (the default); or with --tokenizer, make pretraining data (the "
        "default for text) or fine-tuning data (for conversations), or adapt it to a language",
    )
    show = command("show", "show how tokenizers cut a text, or the rows of some chunks")
    show.add_argument(
        "targets",
        nargs="+",
        metavar="WHAT",
        help=f"chunks/NAME; or one or more tokenizers, then a text. Each is {TOKENIZER}",
    )
    show.add_argument(
        "--rows", type=_rows, default=range(3), help="such as 5 or 0:10 (default 0:3)"
    )
    show.add_argument("--split", choices=("train", "heldout"), default="train")
    show.add_argument("--phase", type=_number, help="count rows from this phase's start")
    show.add_argument("--all", action="store_true", help="do not shorten long text")
    trace = command(
        "trace", "show the records that rows or a training step come from, or where a record went"
    )
    trace.add_argument("target", metavar="WHAT", help="chunks/NAME; or FILE:RECORD, as a.jsonl:7")
    which = trace.add_mutually_exclusive_group()
    which.add_argument(
        "--row", "--rows", type=_rows, default=range(1), help="such as 5 or 0:10 (default 0)"
    )
    which.add_argument("--step", type=_number, help="a training step, counted from 0")
    trace.add_argument(
        "--batch-size", type=_number, help="the rows in a step, of all ranks together"
    )
    trace.add_argument("--phase", type=_number, help="count rows and steps from this phase's start")
    trace.add_argument("--split", choices=("train", "heldout"), default="train")
    export = command("export", "write a tokenizer in another tool's file, or fit a model to it")
    export.add_argument("format", choices=("tiktoken", "sentencepiece", "gguf", "transformers"))
    export.add_argument(
        "source",
        metavar="TOKENIZER",
        help=f"{TOKENIZER}; gguf takes a model's weights too",
    )
    export.add_argument("target", metavar="PATH", help="the file to write, or a folder for it")
    export.add_argument(
        "--weights",
        metavar="MODEL",
        help="for transformers: the folder or Hub repo of the model to fit to the tokenizer",
    )
    export.add_argument("--vocab-only", action="store_true", help="leave any weights out")
    freeze = command("freeze", "keep the held-out documents as they are, whatever data is added")
    freeze.add_argument("corpus", nargs="?", metavar="NAME", help="an entry of corpora")
    command("upgrade", "bring this project's copied files up to the installed version")
    command("validate", "check params.yaml")
    command("plan", "say what make would run, and why")
    command("update-pins", "move the Hub pins to the heads of their branches")
    command("check", "rebuild from nothing, and compare with dvc.lock")
    command("prune", "remove outputs and saved work that params.yaml no longer names")
    command("schema", "print the JSON Schema of params.yaml")
    publish = command("publish", "bring releases up to date, and upload them")
    publish.add_argument(
        "names", nargs="*", metavar="NAME", help="entries of publish (default: all)"
    )
    publish.add_argument("--dry-run", action="store_true", help="show what would change")
    publish.add_argument(
        "--allow-id-changes", action="store_true", help="publish even if ids in the repo would move"
    )
    publish.add_argument(
        "--upload", action="store_true", help="only upload: build nothing, and refuse what is stale"
    )
    return parser


def _names_rows(given: argparse.Namespace) -> bool:
    """Whether `trace` starts from chunks, and not from one of the user's files."""
    options = given.row, given.step, given.batch_size, given.phase, given.split
    if options != (range(1), None, None, None, "train"):
        return True
    path = Path(given.target)
    is_folder = path.is_dir() or Path("data", path).is_dir()
    return is_folder or (
        path.parent.name == "chunks" and ":" not in path.name and not path.exists()
    )


def _run(given: argparse.Namespace) -> str | None:
    match given.command:
        case "compare":
            from tokmill.commands.compare import compare_files

            return compare_files(
                given.tokenizers, given.paths, given.settings, given.sample, given.out
            )
        case "init":
            from tokmill.commands.init.project import init

            return init(given.folder, given.paths, given.job, given.tokenizer)
        case "show":
            from tokmill.commands.show import show

            show(given.targets, given.rows, given.split, given.all, given.phase)
            return None
        case "trace" if _names_rows(given):
            from tokmill.commands.trace import trace

            rows, step, size = given.row, given.step, given.batch_size
            if (step is None) != (size is None) or size == 0:
                raise TokmillError(
                    "--step and --batch-size go together; give both, and a size over 0"
                )
            if size:
                rows = range(step * size, (step + 1) * size)
            return "\n".join(trace(given.target, rows, given.split, step, given.phase))
        case "export":
            from tokmill.commands.export import export

            return export(given.format, given.source, given.target, given.vocab_only, given.weights)
        case "schema":
            from tokmill.commands.schema import schema

            print(json.dumps(schema(), indent=2, ensure_ascii=False))
            return None
        case "upgrade":
            from tokmill.commands.upgrade import upgrade

            return upgrade()
        case "check":
            from tokmill.commands.check import check

            return check()

    from tokmill.pipeline.project import load_project

    project = load_project()
    match given.command:
        case "update-pins":
            from tokmill.pipeline.pin import pin

            return pin(project, update=True)
        case "trace":
            from tokmill.commands.trace_record import trace_record

            return "\n".join(trace_record(project, given.target))
        case "freeze":
            from tokmill.commands.freeze import freeze

            return freeze(project, given.corpus)
        case "plan":
            from tokmill.commands.plan import plan

            return plan(project)
        case "prune":
            from tokmill.commands.prune import prune

            return prune(project)
        case "publish":
            from tokmill.commands.publish import publish

            publish(
                project,
                given.names,
                build=not given.upload,
                dry_run=given.dry_run,
                allow_id_changes=given.allow_id_changes,
            )
            return None
    return f"params.yaml is valid, and names {len(project.artifacts):,} artifacts"


def main() -> NoReturn:
    given = _parser().parse_args()
    run_command(lambda: _run(given))
