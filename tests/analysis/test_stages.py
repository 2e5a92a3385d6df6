import warnings

import pytest

import rollbook
from rollbook.analysis.comparison import comparison_of
from rollbook.analysis.curves import curves_of
from rollbook.analysis.dataset import dataset_of, varied
from rollbook.analysis.loading import Opened
from rollbook.analysis.scores import scores_of
from rollbook.core.choices import HOWS
from rollbook.query.reduce.score_kinds import SCORE_KINDS


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("stages")
    for algo, slope in {"ppo": 3, "dqn": 2}.items():
        for seed in range(5):
            with rollbook.start(root, algo=algo, env="E", seed=seed) as run:
                for step in range(1, 11):
                    run.log({"eval/return": slope * step + seed}, 100 * step)
    with rollbook.start(root, algo="ppo", env="E", seed=9) as run:
        run.log({"loss": 1}, 1000)
    return rollbook.load(root)


def test_stages_carry_their_findings_and_warn_of_nothing(runs):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        dataset = dataset_of(rollbook.Study(), Opened(runs))
        stages = [curves_of(dataset), scores := scores_of(dataset), comparison_of(scores)]
    assert [[one.code for one in stage.findings] for stage in stages] == [["missing-metric"]] * 3


def test_a_variation_reuses_the_stages_to_its_left(runs):
    dataset = dataset_of(rollbook.Study(), Opened(runs))
    other = varied(dataset, how="auc")
    assert other.runs is dataset.runs
    scores = scores_of(other)
    assert scores.per_env["score"].tolist() == [13, 18.5]
    against = comparison_of(scores, baseline="ppo")
    assert against.scores is scores and against.compare()[0].difference == -5.5
    assert curves_of(dataset, span=(300, 500)).frame["step"].between(300, 500).all()


def test_a_study_s_curves_take_every_band(runs):
    curves = rollbook.Study(band="quartiles").analyze(runs.where(seed=range(5))).curves
    assert curves.iloc[-1][["low", "value", "high"]].tolist() == [31, 32, 33]


def test_every_kind_of_score_is_a_choice():
    assert tuple(SCORE_KINDS) == HOWS[: len(SCORE_KINDS)]
