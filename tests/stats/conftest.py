import pytest

import rollbook


@pytest.fixture(scope="session")
def atari_raw(samples):
    return rollbook.load_scores(samples / "public/scores/atari100k")


@pytest.fixture(scope="session")
def atari(atari_raw):
    return rollbook.stats.normalize(atari_raw, "atari-human")
