import numpy as np
import pytest
import scipy.stats

import rollbook
from rollbook import RollbookWarning

SEM = 43 / 10**0.5
LOW, HIGH = scipy.stats.t.interval(0.95, 9, 902, SEM)


def read(tmp_path, text, **options):
    (path := tmp_path / "CURL.csv").write_text(text, encoding="utf-8")
    return rollbook.load_scores(path, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("algo,env,mean,std,n\nCURL,walk,902,43,10\n", {}),
        ("Task,Mean,Std. dev.,Seeds\nwalk,902,43,10\n", {}),
        ("algo,env,mean,std,n,\nCURL,walk,902,43,10,\n", {}),
        ("env,n,CURL,CURL_std,\nwalk,10,902,43,\n", {}),
        ("env,std,score,n_seeds\nwalk,43,902,10\n", {}),
        ("method,env,return_mean,return_std,runs\nCURL,walk,902,43,10\n", {}),
        (f"env,mean,stderr,n\nwalk,902,{SEM},10\n", {}),
        (f"env,mean,std_err,n\nwalk,902,{SEM},10\n", {}),
        (f"env,mean,ci_low,ci_high,n\nwalk,902,{LOW},{HIGH},10\n", {}),
        (f"env,mean,ci95,n\nwalk,902,{HIGH - 902},10\n", {}),
        ("env,n,CURL,CURL_std\nwalk,10,902,43\n", {}),
        ("env,CURL mean,CURL (std),CURL_n\nwalk,902,43,10\n", {}),
        ("env,CURL,CURL_std\nwalk,902,43\n", {"seeds": 10}),
        ("env,CURL,n\nwalk,902 ± 43,10\n", {"spread": "std"}),
        ("env;CURL\nwalk;902,0+/-43,0\n", {"seeds": 10, "spread": "std"}),
        (f"algo,walk\nCURL,$902 \\pm {SEM}$\n", {"seeds": 10, "spread": "sem"}),
    ],
)
def test_each_printed_form_gives_the_same_moments_and_no_seeds(tmp_path, text, options):
    found = read(tmp_path, text, **options)
    ((algo, env, score, std, n),) = found[["algo", "env", "score", "std", "n"]].to_numpy()
    assert (algo, env, score, std, n) == ("CURL", "walk", 902, pytest.approx(43), 10)
    assert found["seed"].isna().all()


def test_the_meaning_of_a_plus_minus_is_stated_and_bare_cells_stay_single_scores(tmp_path):
    with pytest.warns(RollbookWarning, match="taken for a standard deviation"):
        found = read(tmp_path, 'env,a,b\nx,"−1,234.5 ± 2",7\ny,3,8 ± 1\n', seeds=5)
    assert list(found["score"]) == [-1234.5, 3, 7, 8]
    np.testing.assert_array_equal(found["n"], [5, np.nan, np.nan, 5])


@pytest.mark.parametrize(
    "text", ["env,a\nx,9 ± 1\n", "env,a,a_std,n\nx,9,-1,5\n", "env,a,a_std,n\nx,9,1,2.5\n"]
)
def test_no_count_of_seeds_is_made_up(tmp_path, text):
    with pytest.warns(RollbookWarning, match="no interval.*column 'n'"):
        found = read(tmp_path, text)
    assert list(found["score"]) == [9]
    assert "n" not in found


def test_the_spread_of_a_runs_episodes_is_no_spread_between_seeds(tmp_path):
    assert "n" not in read(tmp_path, "env,seed,score,std,n\nx,0,9,1,100\nx,1,8,1,100\n")
