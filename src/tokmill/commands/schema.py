"""The JSON Schema of params.yaml, for editors. It is made from the settings classes."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise

from tokmill.commands.project import Project
from tokmill.core.manifest import Json
from tokmill.core.settings import NAME, Settings

SCHEMA_FILE = "params.schema.json"


def settings_classes(kind: type[Settings] = Settings) -> Iterator[type[Settings]]:
    for child in kind.__subclasses__():
        yield child
        yield from settings_classes(child)


def descriptions(kind: type[Settings]) -> dict[str, str]:
    """The string under each field. pydantic can read them too, but would in every stage."""
    found = {}
    for each in reversed(kind.__mro__[: kind.__mro__.index(Settings)]):
        definition = ast.parse(inspect.getsource(each)).body[0]
        for field, below in pairwise(getattr(definition, "body", ())):
            match field, below:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(
                    value=ast.Constant(value=str(text))
                ):
                    found[name] = " ".join(text.split())
    return found


def schema() -> Json:
    result = Project.model_json_schema()
    classes = {kind.__name__: kind for kind in settings_classes()}
    for name, definition in {**result["$defs"], "Project": result}.items():
        told = descriptions(classes[name])
        for field, each in definition["properties"].items():
            each.pop("title", None)
            each["description"] = told[field]
    for section in result["properties"].values():
        section["propertyNames"] = {"pattern": f"^{NAME.pattern}$"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **result,
        "title": "tokmill params.yaml",
    }
