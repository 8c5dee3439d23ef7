"""These tests need TensorFlow and Hugging Face: `make test-model` runs them."""

import pytest

from hazecut_core.analysis.episodes.segmentation import compute_episode_means
from tests.support.analyzed_town import analyze_town


@pytest.fixture(scope="session")
def geis():
    frames, episodes = analyze_town()
    return compute_episode_means(frames.time, frames.level, episodes)
