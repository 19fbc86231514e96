"""The JSON Schema of params.yaml, for editors. It is made from the settings classes."""

from tokmill.core.records import Json
from tokmill.core.settings import NAME, Settings


def schema() -> Json:
    """Call it before any settings class is imported, as `tokmill schema` does.

    pydantic reads the string under each field only if it is asked to when the class is made. That
    would cost every stage 35 ms, so we ask only here.
    """
    Settings.model_config["use_attribute_docstrings"] = True
    from tokmill.pipeline.project import Project

    result = Project.model_json_schema()
    for definition in (result, *result["$defs"].values()):
        for field in definition.get("properties", {}).values():
            field.pop("title", None)
            field["description"] = " ".join(field["description"].split())
    for section in result["properties"].values():
        section["propertyNames"] = {"pattern": f"^{NAME.pattern}$"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **result,
        "title": "tokmill params.yaml",
    }
