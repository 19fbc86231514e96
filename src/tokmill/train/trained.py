"""What every way of training gives back."""

from dataclasses import dataclass

from tokmill.models.model import Model, ModelFigures


@dataclass(frozen=True)
class Trained:
    model: Model
    figures: ModelFigures
    warnings: list[str]
