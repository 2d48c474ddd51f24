"""Contrasts, and a default model that reads them beside statistics of levels."""

import copy
import runpy

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from trips import trips

import talweg
from talweg import MLPRegressor
from talweg.learners.contrasts import choose_contrasts
from talweg.learners.options import Options
from talweg.losses.link import Link
from talweg.model.derived import Contrast, Derived
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.training.reading import read_examples

NEW, NEW_TIMES = trips(2000, seed=1)


def contrasts(X):
    found = choose_contrasts(read_examples(X, np.arange(len(X)) % 7, Options(), 0))
    return {(*sorted(contrast[:2]), contrast.is_relative) for contrast in found}


def test_nearby_coordinates_are_paired():
    assert {pair[:2] for pair in contrasts(NEW)} == {(0, 2), (1, 3)}


def test_columns_in_a_steady_ratio_get_a_relative_contrast(rng):
    homes = rng.lognormal(5, 1, 400)
    assert contrasts(np.c_[homes, homes * rng.uniform(4, 6, 400)]) == {(0, 1, True)}


def test_independent_columns_and_exact_multiples_get_none(rng):
    X = rng.lognormal(size=(400, 6))
    assert not contrasts(np.c_[X, X[:, 0], 3 * X[:, 1]])


def test_the_gradient_passes_through_contrasts(rng):
    derived = Derived((Contrast(0, 1, False), Contrast(2, 0, True)))
    features = np.array([Feature(column, Shape.SOFT) for column in range(5)], float)
    net, table = Architecture(features, (6,), 1, "tanh"), rng.normal(size=(20, 3))
    link = Link("numbers", *np.array([[0.0], [1], [-np.inf], [np.inf]]), np.zeros(1, bool))
    member = Member(net, rng.normal(size=net.n_weights), link, derived=derived)

    def predict(shift):
        a, b, c = (table + shift).T
        return naive.outputs(
            net, member.weights, np.c_[a, b, c, a - b, (c - a) / (abs(c) + abs(a))]
        )

    assert_allclose(member.predict(table), predict(0), atol=1e-10)
    assert_allclose(
        member.input_gradient(table), naive.differences(predict, np.zeros(3)), atol=1e-6
    )


@pytest.fixture(scope="module")
def model():
    model = MLPRegressor(effort="quick", random_state=0).fit(*trips(2500, seed=0))
    derived = next(m.derived for m in model.model_.members if m.derived)
    assert derived.contrasts and derived.lookups
    return model


def test_it_learns_from_differences_and_levels_with_honest_intervals(model):
    assert model.score(NEW, NEW_TIMES) > 0.9
    low, high = model.predict_interval(NEW, 0.9)
    assert 0.86 < np.mean((low < NEW_TIMES) & (high > NEW_TIMES)) < 0.95


def test_it_saves_and_exports(model, tmp_path):
    model.save(tmp_path / "model.talweg")
    loaded = talweg.load(tmp_path / "model.talweg")
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    assert_array_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    model.export(tmp_path / "model.py")
    exported = runpy.run_path(tmp_path / "model.py")["predict"](NEW)
    assert_allclose(exported, model.predict(NEW), atol=1e-4)


def test_it_warm_starts_on_new_rows(model):
    warm = copy.deepcopy(model).set_params(warm_start=True).fit(*trips(2500, seed=2))
    assert not np.array_equal(warm.predict(NEW), model.predict(NEW))
    assert warm.score(NEW, NEW_TIMES) > model.score(NEW, NEW_TIMES) - 0.005
    assert warm.held_out_["r2"] == pytest.approx(warm.score(NEW, NEW_TIMES), abs=0.02)
