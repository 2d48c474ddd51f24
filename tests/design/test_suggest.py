import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm, qmc

import talweg
from talweg.design.suggest import log_improvement

NO_DOUBT = {"solver": "lm", "hidden_layer_sizes": [3], "effort": "standard"}


def test_the_logarithm_of_the_improvement():
    z = np.array([-30, -5, -1.01, -0.99, 0, 3])
    expected = [np.log(quad(lambda t, z=z: t * norm.pdf(t - z), 0, 20, epsabs=0)[0]) for z in z]
    np.testing.assert_allclose(log_improvement(z), expected, rtol=1e-6)


@pytest.mark.parametrize(("goal", "sign"), [("min", 1), ("max", -1)])
def test_it_finds_the_deeper_of_two_valleys(fit, goal, sign):
    def forrester(x):
        return (6 * x - 2) ** 2 * np.sin(12 * x - 4)

    X = np.array([[0.0], [0.15], [0.3], [0.5], [0.95]])
    for _ in range(7):
        X = np.vstack([X, fit(X, sign * forrester(X[:, 0])).suggest(1, goal, (0, 1))])
    assert forrester(X).min() == pytest.approx(-6.02074, abs=0.01)


@pytest.mark.parametrize("settings", [{}, NO_DOUBT])
def test_runs_go_to_a_hole(fit, settings):
    X = np.append(np.linspace(0, 0.3, 12), np.linspace(0.7, 1, 12))[:, None]
    (run,) = fit(X, np.sin(9 * X[:, 0]), **settings).suggest(1)[0]
    assert 0.35 < run < 0.65


def test_it_improves_a_model_more_than_a_latin_hypercube_does(fit, rng):
    def function(X):
        return np.sin(5 * X[:, 0]) * np.exp(X[:, 1]) + np.cos(4 * X[:, 1])

    X, tests = qmc.LatinHypercube(2, seed=0).random(12), rng.random((500, 2))
    chosen = np.vstack([X, fit(X, function(X)).suggest(16, bounds=[(0, 1)] * 2)])
    designs = chosen, qmc.LatinHypercube(2, seed=0).random(28)
    ours, theirs = (np.std(fit(X, function(X)).predict(tests) - function(tests)) for X in designs)
    assert ours < theirs


@pytest.mark.parametrize("goal", [None, "min", lambda y: (y[0] - 2) ** 2])
def test_a_batch_is_spread_out_within_its_bounds(bowl, goal):
    X, model = bowl
    runs = model.suggest(8, goal, bounds={0: (0, 1)})
    assert runs.shape == (8, 2) and pdist(runs).min() > 0.07 and cdist(runs, X).min() > 1e-4
    assert (runs >= [0, X[:, 1].min()]).all() and (runs <= [1, X[:, 1].max()]).all()
    assert (model.suggest(8, goal, bounds={0: (0, 1)}) == runs).all()
    assert cdist(model.suggest(3, goal, bounds={0: (0, 1)}, avoid=runs), runs).min() > 1e-3


def test_a_batch_may_be_larger_than_the_number_of_draws(bowl):
    assert pdist(bowl[1].suggest(100)).min() > 0.03


@pytest.mark.parametrize("settings", [{}, NO_DOUBT])
@pytest.mark.parametrize("goal", [None, "min"])
def test_a_saved_model_never_repeats_a_run(fit, rng, tmp_path, goal, settings):
    grid = np.array(list(itertools.product(range(5), range(4))), float)
    left, made = grid[[6, 9, 13]], np.delete(grid, [6, 9, 13], axis=0)
    fit(made, made @ [1, 2], **settings).save(tmp_path / "m.talweg")
    model = talweg.load(tmp_path / "m.talweg")
    with pytest.warns(UserWarning, match="Only 3 of 5 runs"):
        assert sorted(model.suggest(5, goal).tolist()) == left.tolist()
    with pytest.raises(ValueError, match="Every run"):
        model.suggest(1, goal, avoid=left)
    # The best corner has been run, and stays the best when all values are allowed.
    assert cdist(model.suggest(3, goal, steps={0: 0, 1: 0}), made).min() > 1e-4


def test_noisy_runs_are_repeated_once_no_new_ones_are_left(fit, rng):
    X = np.array(list(itertools.product(range(3), range(2))) * 3, float)
    runs = fit(X, X.sum(axis=1) + rng.normal(0, 0.3, 18)).suggest(8, "max")
    assert len(runs) == 8 and len(np.unique(runs, axis=0)) == 6


def test_a_warm_start_remembers_earlier_runs(fit):
    X = np.array([0.0, 1, 2, 9, 4, 5, 7, 8])[:, None]
    model = fit(X[:4], X[:4, 0], warm_start=True, **NO_DOUBT).fit(X[4:], X[4:, 0])
    assert sorted(model.suggest(2)[:, 0]) == [3, 6]


def test_rows_come_back_as_they_were_given(parts):
    X, model = parts
    runs = model.suggest(6, "min", fixed={"metal": "=tin"})
    assert runs.dtypes.equals(X.dtypes) and not pd.concat([X, runs]).duplicated().any()
    assert (runs["metal"] == "=tin").all() and (runs["rig"] == 3.5).all()
    assert model.suggest(12)["metal"].nunique() == 3


def test_runs_can_be_joined_to_the_data(fit, rng):
    sizes, hours = rng.integers(1, 4, 20), rng.integers(0, 24, 20)
    days = [f"{13 + k % 9}/02/2024" for k in range(20)]
    X = pd.DataFrame({"size": pd.Categorical(sizes), "day": days, "hour": hours.astype("u1")})
    model = fit(X, sizes + hours / 9)
    joined = pd.concat([X, model.suggest(1)])
    assert joined.dtypes.equals(X.dtypes) and not model.outside_range(joined)[:20].any()


def test_a_column_over_several_decades_is_explored_in_each(fit, rng):
    X = 10 ** rng.uniform(-6, 0, (12, 1))
    assert np.median(fit(X, np.sin(np.log(X[:, 0]))).suggest(8)) < 0.03


@pytest.mark.parametrize("n", [0, -1, 2.0, "3", True, 10**6])
def test_a_bad_count_is_refused(bowl, n):
    with pytest.raises(ValueError, match="n must be a whole number"):
        bowl[1].suggest(n)
