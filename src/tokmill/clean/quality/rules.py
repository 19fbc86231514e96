"""What a rule set declares."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tokmill.core.arrays import Array
from tokmill.core.settings import Settings, Share

# A limit of None turns its rule off.
Number = Annotated[int, Field(ge=0)] | None
Ratio = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
Part = Share | None

# Why a rule may drop most of a source
CODE = "it is code, markup or tables"
LISTS = "it is lists, tables or verse, or its lines are wrapped"
SHORT = "its documents are single lines or paragraphs, or its script has no spaces"
REPEATS = "it is code or tables, or its documents are very short"


class Rule(NamedTuple):
    measure: str  # what its value is
    cause: str


class RuleSet(NamedTuple):
    limits: type[Settings]
    rules: dict[str, Rule]  # in order, by the setting that is its limit: `min_...` or `max_...`
    values: Callable[[Array], list[Array]]  # for each rule, from a row of counts for each document
    counts: Callable[[Any, Any], Array] | None  # from a Cut and the limits; c4 makes its own pass


def ratio(part: Array, whole: Array) -> Array:
    """0 of nothing."""
    found: Array = part / np.maximum(whole, 1)
    return found
