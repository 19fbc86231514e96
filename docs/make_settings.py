"""Print docs/settings.md, from params.schema.json. `make generated` runs this."""

import json
from pathlib import Path

SCHEMA = Path(__file__).parents[1] / "params.schema.json"
PLACES = {
    "Corpus": "corpora.NAME",
    "Source": "corpora.NAME.sources[]",
    "Turns": "corpora.NAME.sources[].conversation",
    "Clean": "corpora.NAME.clean",
    "Chosen": "corpora.NAME.clean.quality[]",
    "GopherRepetition": "corpora.NAME.clean.quality[].gopher_repetition",
    "GopherQuality": "corpora.NAME.clean.quality[].gopher_quality",
    "C4": "corpora.NAME.clean.quality[].c4",
    "FineWeb": "corpora.NAME.clean.quality[].fineweb",
    "Words": "words",
    "BpeEntry": "bpe.NAME",
    "WordPieceEntry": "wordpiece.NAME",
    "UnigramEntry": "unigram.NAME",
    "Pretrained": "pretrained.NAME",
    "ExtendEntry": "extend.NAME",
    "TrimEntry": "trim.NAME",
    "TokenizerEntry": "tokenizers.NAME",
    "Evaluate": "evaluate.NAME",
    "Gates": "evaluate.NAME.gates",
    "Chunks": "chunks.NAME",
    "Phase": "chunks.NAME.phases[]",
    "Fim": "chunks.NAME.fim",
    "Publish": "publish.NAME",
    "ModelWeights": "publish.NAME.weights",
}
HEAD = """\
# Settings

<!-- Written by `make generated`, from the settings classes. -->

Each section of `params.yaml` maps names to entries, and may be left out. A name is a letter
followed by letters, digits, `_` or `-`, and no two models share one. Sizes are written `64MB` or
`2GiB`, and shares `10%`. The file is YAML 1.2; avoid anchors and `${`, on which `dvc exp run -S`
fails. Editors complete it from `params.schema.json`.

The presets for `split` are in [recipes](recipes.md#splits). What belongs to a machine, and never
changes an output, is set in the [environment](stages.md#environment).
"""


def default(name, field, required):
    value = field.get("default")
    if name in required:
        return "required"
    if value in (None, [], {}):
        return ""
    if name.endswith("_size") or (name == "sample" and value > 1):
        return f"`{value // 10**6}MB`"
    return f"`{value:.0%}`" if name == "holdout" else f"`{json.dumps(value).strip(chr(34))}`"


def choices(name, field):
    """Unless the description names them, or the page on splits does."""
    values = [each for part in (field, *field.get("anyOf", ())) for each in part.get("enum", ())]
    said = f"{field['description']} `{field.get('default')}`"
    if len(values) < 3 or name == "split" or all(f"`{each}`" in said for each in values):
        return ""
    return f" One of {', '.join(f'`{each}`' for each in values)}."


def page():
    lines, definitions = [HEAD], json.loads(SCHEMA.read_bytes())["$defs"]
    first = {}  # where each row stands
    for kind, place in PLACES.items():
        definition = definitions[kind]
        lines += [f"## `{place}`\n", definition["description"] + "\n"]
        lines += ["| setting | default | meaning |", "|---|---|---|"]
        required, fields = definition.get("required", ()), definition["properties"]
        shared = {}
        for name, field in sorted(fields.items(), key=lambda item: item[0] not in required):
            shown, meaning = (
                default(name, field, required),
                field["description"] + choices(name, field),
            )
            cells = [each.replace("|", "\\|") for each in (f"`{name}`", shown, meaning)]
            row = f"| {' | '.join(cells)} |"
            if first.setdefault(row, place) == place or name in required:
                lines.append(row)
            else:
                shared.setdefault(first[row], []).append(cells[0])
        lines += [f"| {', '.join(names)} | | As in `{other}`. |" for other, names in shared.items()]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
