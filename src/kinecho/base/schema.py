"""Checked documents: a pydantic base class, and its complaints turned into one readable error."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from kinecho.base.errors import InputError, suggest


class Document(BaseModel):
    """Frozen, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


_D = TypeVar("_D", bound=Document)


def validate(kind: type[_D], data: object, place: object, cure: str) -> _D:
    """Check `data` against a document class. An error names the key."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        errors = error.errors()
    # A misspelt key is both unknown and missing. The first says more.
    problem = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
    path = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        cause = "there is no such key"
        cure = suggest(path[-1], _keys_at(kind, path[:-1]))
    elif problem["type"] == "missing":
        cause = "this is required, but missing"
    elif problem["type"] == "value_error":
        cause = problem["msg"].removeprefix("Value error, ")
    else:
        cause = f"{problem['msg'].replace('Input should', 'it should')}, but it is {problem['input']!r:.60}"
    raise InputError(f"{place}, at {'.'.join(path)}" if path else place, cause, cure)


def _keys_at(kind: type[Document], path: list[str]) -> list[str]:
    root = kind.model_json_schema()

    def resolve(node: dict[str, Any]) -> Any:
        node = node.get("anyOf", [node])[0]
        return root["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = root
    for key in path:
        any_key: Any = node.get("additionalProperties") or next(iter(node.get("patternProperties", {}).values()), {})
        node = resolve(node.get("properties", {}).get(key, node.get("items", any_key)))
    return list(node.get("properties", {}))


def check_version(data: object, newest: int, place: object) -> None:
    """Refuse a document from a later kinecho, before its unknown keys cause a misleading error."""
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > newest:
        raise InputError(
            place, f"it has format version {version}, and this kinecho reads up to {newest}", "Upgrade it."
        )
