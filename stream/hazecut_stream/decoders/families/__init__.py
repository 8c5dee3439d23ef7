"""One module for each family of devices, found by `decoders.detection`. Each defines:

- `MARKER_KEYS`: a document with any of these top-level keys belongs to the family.
- `extract_reading(document, problems)`: the document's `time` and quantities, in the registry's
  names and units, or None for a valid event that is no reading. It may append to `problems`, and
  may raise on a document of another shape.
"""
