"""ChirpStack's events. The keys of the decoded object belong to each device's codec."""

from hazecut_stream.decoders.spellings import extract_quantities
from hazecut_stream.decoders.values import Document

MARKER_KEYS = ("deviceInfo",)


def extract_reading(document: Document, problems: list[str]) -> Document | None:
    if document.get("object") is None:
        if document.get("data") or document.get("code") == "UPLINK_CODEC":
            problems.append("no decoded object: check the device profile's codec")
        return None
    return extract_quantities(document["object"]) | {"time": document.get("time")}
