"""The Things Stack's messages. The keys of the decoded object belong to each device's codec."""

from hazecut_stream.decoders.spellings import extract_quantities
from hazecut_stream.decoders.values import Document

MARKER_KEYS = ("end_device_ids",)


def extract_reading(document: Document, problems: list[str]) -> Document | None:
    uplink = document.get("uplink_message")
    if uplink is None or document.get("simulated") or uplink.get("simulated"):
        return None
    if "decoded_payload" not in uplink:
        if "frm_payload" in uplink:  # Otherwise the uplink holds only MAC commands.
            problems.append("no decoded_payload: check the device's payload formatter")
        return None
    return extract_quantities(uplink["decoded_payload"]) | {"time": document.get("received_at")}
