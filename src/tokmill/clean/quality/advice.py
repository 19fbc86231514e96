"""Warn of quality rules that do not suit a label, with the likely cause."""

import json
from collections.abc import Collection, Iterator

from tokmill.clean.quality.scripts import ALL, SCRIPTS, SPACELESS, Scripts
from tokmill.clean.quality.settings import RULES, Quality
from tokmill.core.errors import suggest
from tokmill.core.phrases import plural, some
from tokmill.documents.figures import FETCH_REASONS, Cleaned
from tokmill.documents.shards import ASIDE

MOST = 3 / 4  # of a label's documents, for all rules together
MUCH = 1 / 3  # of its text
SOME = 1 / 5  # of its text in one script; or in that script, of all its text
TRACE = 1 / 100  # less text in a script than this is names and menus
TOLD = 3  # labels, for each kind of warning


def _drops(label: str, figures: Cleaned, scripts: Scripts) -> tuple[int, str] | None:
    """The documents that are lost, and the warning."""
    dropped = {reason: count for reason, count in figures.dropped.items() if reason in RULES}
    if not dropped:
        return None
    unseen = sum(figures.dropped.get(each, 0) for each in (*FETCH_REASONS, *ASIDE.values()))
    documents, count = figures.read - unseen, sum(dropped.values())
    reason = max(dropped, key=dropped.__getitem__)
    whole = f"of the {plural(documents, 'document')} of {label}"
    if 2 * dropped[reason] > documents:
        what = f"{reason} drops {dropped[reason]:,} {whole}"
    elif count > MOST * documents:
        what = f"the quality rules drop {count:,} {whole}, {dropped[reason]:,} by {reason}"
    else:
        return None
    cause, script = f"probably {RULES[reason].cause}", max(SCRIPTS, key=scripts.judged.__getitem__)
    if scripts.judged[script] > SOME * scripts.judged[ALL]:
        cause = f"{scripts.judged[script] / scripts.judged[ALL]:.0%} of it is in {script} script"
        cause += ", which has no spaces between words" * (script in SPACELESS)
    return count, (
        f"{what}. The limits are for English prose, and {cause}. To keep it, set "
        f"quality_by_source: {{{json.dumps(label, ensure_ascii=False)}: []}}, or list rule sets "
        "with other limits there"
    )


def _removes(label: str, scripts: Scripts) -> tuple[int, str] | None:
    """The bytes that are lost, and the warning."""
    passed, removed = scripts.passed, scripts.removed
    script = max(SPACELESS, key=removed.__getitem__)
    if passed[script] > TRACE * passed[ALL] and removed[script] > SOME * passed[script]:
        what, cause = f"{script} text", "To c4, a line without spaces is one word"
    elif removed[ALL] > MUCH * passed[ALL]:
        script, what, cause = ALL, "text", "Probably its lines are short, as in lists or verse"
    else:
        return None
    return removed[script], (
        f"c4 removes {removed[script] / passed[script]:.0%} of the {what} from the documents of "
        f"{label} that it keeps. {cause}. To keep it, list that label's rule sets under "
        "quality_by_source, without c4 or with {c4: {min_line_words: 0, max_word_length: null}}"
    )


def _largest(found: dict[str, tuple[int, str] | None], what: str) -> Iterator[str]:
    ranked = sorted((-each[0], label, each[1]) for label, each in found.items() if each)
    yield from (warning for *_, warning in ranked[:TOLD])
    if rest := [label for _, label, _ in ranked[TOLD:]]:
        yield f"{what} of {plural(len(rest), 'more label')}: {some(rest, 8)}; see manifest.json"


def quality_warnings(
    settings: Quality,
    by_source: dict[str, Cleaned],
    scripts: dict[str, Scripts],
    fetched: Collection[str],
) -> Iterator[str]:
    """`fetched` has the labels that fetch gave."""
    labels = dict.fromkeys([*fetched, *by_source])
    for label in (each for each in settings.quality_by_source or () if each not in labels):
        yield f"quality_by_source: no document has the label {label}; {suggest(label, labels)}"
    for label, figures in by_source.items():
        is_talk = 0 < figures.train.conversations == figures.train.documents
        if settings.rule_sets(label) and label not in scripts and is_talk:
            yield f"the quality rules pass over conversations, which is all that {label} has"
    drops = {label: _drops(label, by_source[label], each) for label, each in scripts.items()}
    removes = {label: _removes(label, each) for label, each in scripts.items()}
    yield from _largest(drops, "the quality rules also drop most documents")
    yield from _largest(removes, "c4 also removes much of the text")
    if any(drops[label] or removes[label] for label in scripts if label not in fetched):
        yield (
            "those labels are languages, from label_by_language; quality_by_source also takes "
            f"the sources' own, as for code ({some(fetched, 8)})"
        )
