"""What the page says of each reason to drop a record."""

REASONS = {
    "rejected": "The record could not be read, and on_error: skip put it in rejects.jsonl.",
    "filtered": "It does not meet the source's where.",
    "not_a_page": "This record of a crawl holds no page's text.",
    "unsampled": "The source's sample passed over it.",
    "untranslated": "This message of a catalogue has no translation.",
    "fuzzy": "The catalogue marks this translation as unchecked.",
    "obsolete": "The catalogue marks this message as no longer used.",
    "plural": "A message with plural forms is no parallel text, since those differ by language.",
    "empty": "It has no text.",
    "too_short": "It is shorter than min_chars.",
    "too_long": "It is longer than max_chars.",
    "regex": "It matches a pattern that the settings drop.",
    "few_letters": "Too small a share of it is letters.",
    "language": "It is in none of the languages that the settings keep.",
    "filter": "Your filter function returned False.",
    "duplicate": "An earlier document has exactly this text, and stays.",
    "near_duplicate": "An earlier document has nearly this text, and stays.",
    "in_heldout": "Your own held-out source has it too, so it left the training side.",
    "in_parallel": "It equals a parallel text that is kept for reports.",
    "avoided": "It quotes a benchmark.",
    "benchmark": "It is a benchmark's own record, and so not for training.",
    "parallel": "It is parallel text, which is stored apart and not trained on.",
}
OWN_REASON = "Your filter function gave this reason."


def explained(reason: str) -> str:
    return REASONS.get(reason, OWN_REASON)
