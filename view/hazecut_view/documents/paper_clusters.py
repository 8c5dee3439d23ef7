"""Build the document of the paper's clusterings: HV, BoW and CNN, with their member GEIs."""

import numpy as np

from hazecut_core.analysis.levels import LEVEL_COUNT
from hazecut_core.model.results import TYPE_COLUMNS, TypingResult
from hazecut_view.documents.builders import Document


def build_paper_document(typing: TypingResult) -> Document:
    """`geis` holds each episode's cells as gray values, from 0 at level 1 to 255 at the highest.

    `labels` maps each feature set to the episodes' cluster numbers, or to None if it has none.
    """
    gray_values = np.round((typing.geis - 1) * 255 / (LEVEL_COUNT - 1))
    return {
        "geis": gray_values.astype(np.uint8).tobytes(),
        "labels": {
            column.name.removeprefix("type_"): None if column.has_nulls() else column.to_list()
            for column in typing.episodes.select(TYPE_COLUMNS[1:])
        },
    }
