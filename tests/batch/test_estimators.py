"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from hazecut_batch.estimators import MVMTC, EpisodeTypes
from hazecut_batch.types.pipeline import classify_episodes
from tests.batch.test_mvmtc import TABLE_5
from tests.support.analyzed_town import TOWN, analyze_town

EPISODE_TYPES_EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "as in KMeans, weights affect seeding",
}


@parametrize_with_checks(
    [MVMTC(), EpisodeTypes()],
    expected_failed_checks=lambda estimator: (
        EPISODE_TYPES_EXPECTED_FAILURES if isinstance(estimator, EpisodeTypes) else {}
    ),
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_mvmtc_accepts_3d_or_concatenated_tasks():
    tasks = TABLE_5[:, :3, None].repeat(2, axis=2)
    expected = (TABLE_5[:, 3] - 1).tolist()
    assert MVMTC(3).fit_predict(tasks).tolist() == expected
    assert MVMTC(3, n_tasks=3).fit_predict(pd.DataFrame(tasks.reshape(12, 6))).tolist() == expected
    with pytest.raises(ValueError, match="6 columns do not split into 4 tasks"):
        MVMTC(n_tasks=4).fit(tasks.reshape(12, 6))


def test_episode_types_matches_analyze():
    typing = classify_episodes(*analyze_town(), TOWN.area, "UTC")
    fitted = EpisodeTypes().fit(typing.fields, sample_weight=typing.episodes["hours"])
    assert (fitted.labels_ + 1).tolist() == typing.episodes["type"].to_list()
    centers = np.stack([episode_type.field for episode_type in typing.types])
    assert fitted.predict(centers).tolist() == list(range(len(centers)))
