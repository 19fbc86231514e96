"""The quality rules in plain Python, which judge the kernels. Each gives its rules' values."""

from collections import Counter

import regex

MARK = r"[[\p{P}\p{So}\p{Sc}<>`´]--[\-/\\@.]]"
ALNUM, LETTER, STOP = r"[\p{L}\p{M}\p{N}]", r"[\p{L}\p{M}]", r"\p{Sentence_Terminal}"
PARTS = regex.compile(rf"(?V1)((?:{MARK}|[=+]|\.\.+)*)(.*?)((?:{MARK}|\.)*)")
INSIDE = regex.compile(
    rf"(\.\.+|\p{{So}}|(?<={ALNUM})(?<!:/.*)[-–—~,:<>=/](?={LETTER}))|(?<={ALNUM})(?=['’]{LETTER})"
)
SENTENCE_END = regex.compile(rf"(?V1)(?:(?<!\.)\.|[{STOP}--.])[{MARK}--{STOP}]*\s")
CITATION = regex.compile(r"\[(?:[0-9]*|edit|citation needed)\]")


def words_of(text):
    words = []
    for part in text.split():
        lead, core, tail = PARTS.fullmatch(part).groups()
        words += regex.findall(r"\.\.+|.", lead)
        words += filter(None, INSIDE.split(core))
        words += regex.findall(r"\.\.+|.", tail)
    return words


def share(part, whole):
    return part / max(1, whole)


def repeats(items):
    return [each for at, each in enumerate(items) if each in items[:at]]


def gopher_quality(text, limits):
    words, lines = words_of(text), [line.strip() for line in text.splitlines()]
    plain = [word for word in words if regex.search(ALNUM, word)]
    return [
        *[len(plain)] * 2,
        *[share(sum(map(len, plain)), len(plain))] * 2,
        share(text.count("#"), len(words)),
        share(text.count("...") + text.count("…"), len(words)),
        share(sum(line.startswith(("•", "-")) for line in lines), len(lines)),
        share(sum(line.endswith(("...", "…")) for line in lines), len(lines)),
        share(sum(bool(regex.search(LETTER, word)) for word in words), len(words)),
        len(set(words) & set(limits.stop_words)),
    ]


def gopher_repetition(text, limits):
    words, size, values = words_of(text), len(text.replace("\r\n", "\n")), []
    for gap in (r"\n\n+", r"\n"):
        parts = [*filter(None, regex.split(gap, "\n".join(text.splitlines()).strip("\n")))]
        values += share(len(repeats(parts)), len(parts)), share(len("".join(repeats(parts))), size)
    for n in (2, 3, 4):
        grams = Counter(" ".join(words[at : at + n]) for at in range(len(words) - n + 1))
        values.append(share(sum(len(gram) * times for gram, times in grams.most_common(1)), size))
    for n in range(5, 11):
        seen, at, chars = set(), 0, 0
        while at + n <= len(words):
            if (gram := tuple(words[at : at + n])) in seen:
                chars, at = chars + len("".join(gram)), at + n
            else:
                seen.add(gram)
                at += 1
        values.append(share(chars, size))
    return values


def fineweb(text, limits):
    lines = [line for line in text.splitlines() if line.strip()]
    chars = len("".join(text.splitlines()))
    return [
        share(sum(bool(regex.match(STOP, line[-1])) for line in lines), len(lines)),
        share(sum(len(line) <= limits.short_line_chars for line in lines), len(lines)),
        share(len("".join(repeats(lines))), chars),
        share(len(text.replace("\r\n", "\n")) - chars, len(words_of(text))),
    ]


def c4(text, limits):
    """And first, the text that is left."""
    lines = []
    for line in text.splitlines():
        while limits.remove_citations and CITATION.search(line):
            line = CITATION.sub("", line)
        line, words = line.strip(), line.split()
        ends_well = line.endswith(tuple(".?!\"'")) and not line.endswith("...")
        if (
            len(words) >= limits.min_line_words
            and all(len(word) <= (limits.max_word_length or len(word)) for word in words)
            and (ends_well or not limits.line_punctuation)
            and not any(p.encode().lower() in line.encode().lower() for p in limits.line_phrases)
        ):
            lines.append(line)
    return "\n".join(lines).strip(), [
        sum(b"lorem ipsum" in line.encode().lower() for line in lines),
        sum(line.count("{") for line in lines),
        sum(1 + len(SENTENCE_END.findall(line)) for line in lines if line),
    ]
