"""Load and validate `hazecut.toml`."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError

_INTERNAL_FIELDS = ("path", "sensors_named")


def load_settings(path: Path) -> Settings:
    """Load the settings file at `path`, and resolve its relative paths against its directory."""
    if not path.is_file():
        raise HazecutError(
            f"there is no settings file {path}: make one with `hazecut init`, or give --config"
        )
    try:
        text = path.read_text("utf-8-sig")
        document = _normalize_keys(tomllib.loads(text), inspect.type_info(Settings), "")
        settings = msgspec.convert(
            document, Settings, strict=False, dec_hook=lambda _, value: Path(value)
        )
    except UnicodeDecodeError as error:
        raise HazecutError(f"{path} is not UTF-8 (byte {error.start}); save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise HazecutError(
            f"{path} is not valid TOML: {error}{_suggest_fix(text, error)}"
        ) from error
    except (msgspec.ValidationError, HazecutError) as error:
        raise HazecutError(f"{path}: {str(error).replace('`$.', '`')}") from error
    return _resolve_paths(settings, document, path.absolute())


def _normalize_keys(value: Any, type_info: inspect.Type, table_path: str) -> Any:
    """Normalize the case and hyphens of the keys in `value`. An unknown key is an error."""
    if isinstance(type_info, inspect.VarTupleType) and isinstance(
        type_info.item_type, inspect.StructType
    ):
        # One [site] means the same as one [[site]].
        items = value if isinstance(value, list) else [value]
        return [_normalize_keys(item, type_info.item_type, table_path) for item in items]
    if isinstance(type_info, inspect.DictType) and isinstance(value, dict):
        return {
            key: _normalize_keys(item, type_info.value_type, table_path)
            for key, item in value.items()
        }
    if not (isinstance(type_info, inspect.StructType) and isinstance(value, dict)):
        return value
    fields = {
        field.encode_name: field.type
        for field in type_info.fields
        if field.name not in _INTERNAL_FIELDS
    }
    normalized = {}
    for raw_key, item in value.items():
        key = raw_key.lower().replace("-", "_")
        if key not in fields or key in normalized:
            raise HazecutError(_describe_key_error(raw_key, key, list(fields), table_path))
        normalized[key] = _normalize_keys(item, fields[key], f"{table_path}.{key}".lstrip("."))
    return normalized


def _describe_key_error(raw_key: str, key: str, fields: list[str], table_path: str) -> str:
    table = f" in [{table_path}]" if table_path else ""
    if key in fields:
        return f"{key} is set twice{table}"
    matches = get_close_matches(key, fields, 1)
    hint = f"did you mean {matches[0]!r}?" if matches else f"the keys are {', '.join(fields)}"
    return f"unknown key {raw_key!r}{table}; {hint}"


def _suggest_fix(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name a common mistake on the failing line, without quoting it: it may hold a secret."""
    line_match = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(line_match[1]) - 1 if line_match else -1]
    hints = {
        "[\u2018-\u201e]": 'use straight quotes, "like this"',
        r"\\": "write a path with / instead of \\",
        "[\xa0\u3000]": "the line contains a non-ASCII space",
        r"=\s*-?\d+,\d": "write a decimal point, and put a list in [brackets]",
        r"=\s*(True|False|TRUE|FALSE)": "write true and false in lower case",
        r"=\s*[^\W\d]": 'put text in "quotes"',
    }
    return next((f"; {hint}" for pattern, hint in hints.items() if re.search(pattern, line)), "")


def _resolve_paths(settings: Settings, document: dict[str, Any], path: Path) -> Settings:
    def resolve_path(relative: Path) -> Path:
        return path.parent / relative.expanduser()

    hub = settings.hub
    return replace(
        settings,
        path=path,
        hub=replace(
            hub,
            data=resolve_path(hub.data),
            broker_ca=hub.broker_ca and resolve_path(hub.broker_ca),
            ingest_certificate=hub.ingest_certificate and resolve_path(hub.ingest_certificate),
            ingest_key=hub.ingest_key and resolve_path(hub.ingest_key),
        ),
        sites=tuple(
            replace(site, sensors=resolve_path(site.sensors), sensors_named="sensors" in keys)
            for site, keys in zip(settings.sites, document["site"], strict=True)
        ),
    )
