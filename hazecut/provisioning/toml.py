"""Serialize flat settings as TOML."""

import json


def format_toml_value(value: object) -> str:
    """Return `value` as a TOML literal."""
    # JSON's strings, numbers, booleans and arrays are valid TOML.
    return json.dumps(value, ensure_ascii=False)


def format_toml_lines(values: dict[str, object]) -> str:
    """Return one `key = value` line for each item of `values`."""
    return "".join(f"{key} = {format_toml_value(value)}\n" for key, value in values.items())
