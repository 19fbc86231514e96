"""tokmill compare: what some files cost under several tokenizers. It needs no project."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokmill.api.comparing import sample_size, short_names
from tokmill.api.texts import READING
from tokmill.commands.init.sniff import pick_settings
from tokmill.commands.init.sources import named, sources_of
from tokmill.commands.show import find_tokenizer
from tokmill.core.errors import SettingError, TokmillError, suggest
from tokmill.core.phrases import plural, printable, size, some
from tokmill.core.records import Json
from tokmill.core.settings import validate
from tokmill.fetch.intake import BrokenRecordError, Intake
from tokmill.fetch.raw import MAX_LABELS
from tokmill.fetch.readers.records import Broken
from tokmill.fetch.sources.locate import Surroundings, locate
from tokmill.fetch.sources.source import InputFile, Source
from tokmill.fetch.sources.urls import without_secrets
from tokmill.pipeline.console import progress, say, say_if_slow, warn
from tokmill.pipeline.params import read_yaml
from tokmill.report.compare import PAGE, Entrant, check_target, compare
from tokmill.report.figures import METRICS
from tokmill.report.findings import FEW_DOCUMENTS
from tokmill.report.sample import sample_texts
from tokmill.report.summary import summary

SETTINGS = (*READING, "source_field", "split")
CHOOSING = {"format", "field", "conversation", "documents", "records", "header", "delimiter"}
MOST = 400_000_000  # bytes of a sample that are advised, since it is held in memory
HOW = "give a setting as --set NAME=VALUE"


class _Text(NamedTuple):
    source: Source
    files: list[InputFile]
    told: str  # how it is read

    @property
    def path(self) -> str:
        return without_secrets(path) if "://" in (path := str(self.source.path)) else path


def _settings(given: list[str]) -> Json:
    """Each as `field=body`; or as `field: body`, which is how the readers' messages put it."""
    settings = {}
    for each in given:
        if not (found := re.fullmatch(r"(\w+)\s*[=:](.*)", each, re.DOTALL)):
            raise TokmillError(f"--set {each}: expected NAME=VALUE, such as field=body")
        name, value = found[1], found[2].strip(" ")
        if name not in SETTINGS:
            raise TokmillError(f"--set {name}: unknown setting; {suggest(name, SETTINGS)}")
        is_text = not re.fullmatch(r"""[\[{"'].*[\]}"']|\d+|true|false""", value)  # as `*.md` is
        settings[name] = value if is_text else read_yaml(value, f"--set {name}")
    try:
        validate(settings | {"path": "."}, Source)
    except SettingError as error:
        raise TokmillError(f"--set {error}") from None
    return settings


def _look_at(found: Json, given: Json, outputs: list[Path]) -> _Text:
    """The settings are those that `init` would pick, but for the given ones."""

    def source_with(picked: Json) -> Source:
        exclude = validate(given | {"path": "."}, Source).exclude
        exclude = [*found.get("exclude", []), *picked.get("exclude", []), *exclude]
        return validate(found | picked | given | {"exclude": exclude}, Source)

    def files_of(source: Source) -> list[InputFile]:
        """`--out` may lie in the folder, and an earlier report is no text of the user's."""
        files = locate(source, Surroundings()).files
        return [x for x in files if not x.name.endswith((METRICS, PAGE)) or _is_own(x, outputs)]

    picked, told, files = dict[str, object](), list[str](), files_of(source_with({}))
    if files and "format" not in given:
        sniffed = pick_settings(files, as_turns=False, for_project=False)
        picked, told = sniffed.settings, sniffed.told
    if "conversation" in given:
        picked.pop("field", None)
    if CHOOSING & given.keys():
        told = [", ".join(f"{name} {value}" for name, value in (picked | given).items())]
    if "source_field" in given:
        told = [x.replace("left out:", "not as text:") for x in told if "source_field" not in x]
    return _Text(source := source_with(picked), files_of(source), "\n  ".join(told))


def _is_own(file: InputFile, outputs: list[Path]) -> bool:
    return Path(file.address).resolve() not in outputs


def _tell(texts: list[_Text]) -> None:
    """One entry for all that are read alike, since a shell's glob may give hundreds."""
    for told in dict.fromkeys(each.told for each in texts):
        alike = [each for each in texts if each.told == told]
        sizes = [file.size for each in alike for file in each.files]
        paths = some((each.path for each in alike), 3)
        say(f"{paths}: {plural(len(sizes), 'file')} ({size(sum(sizes))}): {told}")
    if any(re.search(r"set \w+: |field: ", each.told) for each in texts):
        say(f"  ({HOW})")


def _documents(text: _Text, warnings: list[str]) -> Iterator[tuple[str, bytes]]:
    """With their labels. `warnings` gets what became of all other records."""
    intake, dropped, labels = Intake(text.source.reading), Counter[str](), set[str]()
    default = text.source.label
    for name, record, row, document in intake.files(text.files):
        if isinstance(document, Broken):
            intake.note(f"left out, since it is broken: {document.reason}", name, record)
        elif not document:
            dropped[row.dropped.replace("_", " ")] += 1
        elif not document.text:
            dropped["empty"] += 1
        else:
            if document.repaired:
                intake.note("half of a character became U+FFFD", name, record)
            if document.messages:
                intake.note("a conversation counts as its contents, with no template", name, record)
            labels.add(label := row.label or default)
            if len(labels) > MAX_LABELS:
                raise SettingError("source_field", f"over {MAX_LABELS:,} values; name another")
            yield label, document.text
    warnings += [noted.told(note) for note, noted in intake.notes.items()]
    absent = (name for name, count in intake.absent.items() if count == intake.read)
    warnings += [f"{text.path}: no record has the field {name}; correct it" for name in absent]
    if dropped:
        counts = ", ".join(f"{count:,} {why}" for why, count in dropped.items())
        warnings.append(f"{text.path}: of {plural(intake.read, 'record')}, left out: {counts}")
    elif not labels:
        warnings.append(f"{text.path} holds no text")


def _read(texts: list[_Text]) -> Iterator[tuple[str, bytes]]:
    warnings: list[str] = []
    try:
        with progress("read", len(texts)) as advance:
            for text in texts:
                yield from _documents(text, warnings)
                advance(1)
    except BrokenRecordError as error:
        advice = f"{HOW}; --set on_error=skip leaves such records out"
        raise TokmillError(f"{error}\n  {advice}") from None
    except TokmillError as error:
        raise TokmillError(f"{error}\n  {HOW}") from None
    for message in warnings:
        warn(message)


def _once(names: list[str]) -> list[str]:
    for name in (each for each, count in Counter(names).items() if count > 1):
        warn(f"{name} is given more than once, and counts once")
    return [*dict.fromkeys(names)]


def _entrants(targets: list[str]) -> dict[str, Entrant]:
    entrants = {}
    with progress("load", len(targets)) as advance:
        for target, name in zip(targets, short_names(targets), strict=True):
            tokenizer, path = find_tokenizer(target)
            for message in tokenizer.warnings:
                warn(f"{path or target}: {message}")
            entrants[printable(name)] = Entrant.at(path, tokenizer.model)
            advance(1)
    return entrants


def compare_files(
    targets: list[str], paths: list[str], settings: list[str], sample: str | None, out: str | None
) -> str | None:
    given, limit = _settings(settings), sample_size(sample, "--sample")
    if folder := None if out is None else Path(out).expanduser():
        check_target(folder)
    outputs = [(folder / each).resolve() for each in (METRICS, PAGE)] if folder else []
    sources = named([source for path in _once(paths) for source, _ in sources_of(path)])
    texts = [_look_at(each, given, outputs) for each in sources]
    entrants = _entrants(_once(targets))
    _tell(texts)
    drawn = sample_texts(_read(texts), limit)
    if not drawn.documents:
        raise TokmillError("--from: there is no text to compare on; give files that hold some")
    if drawn.documents < FEW_DOCUMENTS and any("a document a file" in x.told for x in texts):
        say("To cut a text file into documents, add --set documents=paragraph, or documents=line")
    if drawn.whole and limit < MOST:
        whole = sum(drawn.whole.values())
        more, megabytes = ("all", -(-whole // 10**6)) if whole < MOST else ("more", MOST // 10**6)
        say(f"Only a sample is measured; for {more} of the text, add --sample {megabytes}MB")
    results = compare(entrants, drawn, progress, say_if_slow)
    say(f"\n{summary(results.comparison, results.differences)}")
    if not folder:
        return "\nFor a page with every figure, add --out FOLDER."
    earlier = ", in place of the earlier ones" if any(map(Path.exists, outputs)) else ""
    results.write(folder, some(drawn.by_source if len(texts) > 1 else [texts[0].source.label], 3))
    return f"\nWrote {folder / PAGE} and {folder / METRICS}{earlier}."
