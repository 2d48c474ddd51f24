import datetime
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import Bounds

import talweg


def test_it_finds_the_bottom_of_a_bowl(bowl):
    _, model = bowl
    result = model.optimum()
    assert_allclose(result.x, [0.3, -0.4], atol=1e-3)
    assert result.fun == model.predict([result.x])[0] == pytest.approx(1, abs=1e-4)
    assert result.interval == tuple(end[0] for end in model.predict_interval([result.x]))
    assert np.abs(model.input_gradient([result.x])).max() < 1e-5
    assert not result.far_from_data and not result.at_bounds


@pytest.mark.parametrize(
    "bounds",
    [[(0.5, 0.9), None], [(0.5, None), (None, None)], {"x0": (0.5, 1)}, Bounds([0.5, -1], [1, 1])],
)
def test_bounds_in_each_form(bowl, bounds):
    result = bowl[1].optimum(bounds=bounds)
    assert result.x[0] == 0.5 and result.x[1] == pytest.approx(-0.4, abs=1e-3)
    assert result.at_bounds == ["x0"]


def test_a_maximum_with_a_fixed_input(bowl):
    X, model = bowl
    assert model.optimum("max", fixed={1: 0.25}).x.tolist() == [X[:, 0].min(), 0.25]
    beyond = model.optimum("max", bounds={0: (-2, 0)})
    assert beyond.far_from_data and "beyond the training range of 'x0'" in beyond.message
    assert model.optimum(fixed={0: 0.1, 1: 0.2}).fun == model.predict([[0.1, 0.2]])[0]


def test_it_beats_a_fine_grid_on_a_rough_committee(fit, rng):
    X = rng.uniform(-2, 2, (400, 2))
    model = fit(X, np.sin(3 * X[:, 0]) * np.cos(4 * X[:, 1]) + X[:, 0] / 9)
    axes = (np.linspace(column.min(), column.max(), 150) for column in X.T)
    grid = model.predict(np.array(list(itertools.product(*axes))))
    assert model.optimum().fun <= grid.min() and model.optimum("max").fun >= grid.max()


def test_levels_whole_numbers_and_flags(parts, tmp_path):
    X, model = parts
    result = model.optimum()
    best = {"width": pytest.approx(7, abs=0.1), "ribs": 4, "metal": "brass", "coated": True}
    assert result.inputs == best | {"rig": 3.5}
    assert result.x.dtypes.equals(X.dtypes) and model.predict(result.x)[0] == result.fun
    model.save(tmp_path / "m.talweg")
    assert talweg.load(tmp_path / "m.talweg").optimum().x.equals(result.x)

    other = model.optimum(bounds={"metal": ["steel", "=tin"]}, steps={"ribs": 0, "width": 0.4})
    assert other.inputs["width"] in (2.8, 3.2) and other.inputs["metal"] != "brass"
    assert other.inputs["ribs"] == pytest.approx(4.3, abs=0.05)
    assert model.optimum(bounds={"ribs": (5.5, 9)}).inputs["ribs"] == 6
    assert model.optimum(fixed={"metal": None}).inputs["metal"] is None


def test_a_function_of_several_targets(fit, rng):
    X = pd.DataFrame(rng.uniform(0, 2, (30, 2)), columns=["a", "b"])
    model = fit(X, pd.DataFrame({"mass": X["a"] + 2 * X["b"], "strength": X["a"] * X["b"]}))
    result = model.optimum(lambda y: y["mass"] + 100 * max(0, 0.5 - y[1]))
    assert_allclose(result.x.iloc[0], [1, 0.5], atol=0.01)
    assert result.predicted == pytest.approx({"mass": 2, "strength": 0.5}, abs=1e-3)
    assert model.optimum("max", target="strength").x.iloc[0].equals(X.max().rename(0))
    one = model.optimum(target=0, fixed={"a": 1})
    twice = model.optimum(lambda y: 2 * y[0], fixed={"a": 1})
    assert_allclose(np.diff(twice.interval), 2 * np.diff(one.interval), rtol=0.05)
    walled = model.optimum(lambda y: y[0] if y[1] > 0.5 else np.inf)
    assert walled.fun == pytest.approx(2, abs=0.02)
    with pytest.raises(ValueError, match="'mass', 'strength'"):
        model.optimum()
    with pytest.raises(ValueError, match="no finite value"):
        model.optimum(lambda y: np.nan)
    with pytest.raises(ValueError, match="one number"):
        model.optimum(lambda y: y)


def test_a_corner_that_no_row_is_near_is_far(fit, rng):
    a = rng.uniform(0, 1, 60)
    X = np.column_stack([a, a + rng.normal(0, 0.03, 60)])
    for settings in {}, {"solver": "lm", "hidden_layer_sizes": [], "effort": "standard"}:
        result = fit(X, X[:, 0] - X[:, 1], **settings).optimum()
        assert result.far_from_data and "empty region" in result.message


def test_dates_keep_their_zone_and_their_days(fit):
    days = np.arange(0, 60, 2)
    noon = pd.Timestamp("2024-01-01 12:00", tz="Europe/Oslo")
    X = pd.DataFrame({"when": noon + pd.to_timedelta(days, "D")})
    model = fit(X, (days - 21.2) ** 2)
    assert model.optimum().x["when"][0] == noon + pd.Timedelta(days=21)
    late = model.optimum(bounds={"when": ("2024-02-01T00:00Z", None)}).x
    assert late["when"][0] == noon + pd.Timedelta(days=31)
    assert str(late["when"].dt.tz) == "Europe/Oslo"
    with pytest.raises(ValueError, match="time zone"):
        model.optimum(fixed={"when": "2024-02-01"})

    first = datetime.date(2024, 1, 1)
    X = pl.DataFrame({"day": [first + datetime.timedelta(day) for day in days.tolist()]})
    best = fit(X, (days - 21.2) ** 2).optimum().x
    assert best.equals(pl.DataFrame({"day": [datetime.date(2024, 1, 22)]}))


def test_the_probability_of_a_class(rng):
    X = rng.uniform(-1, 1, (80, 1))
    y = np.where(abs(X[:, 0] - 0.2) < 0.3, "good", "bad")
    model = talweg.MLPClassifier(effort="quick", random_state=0).fit(X, y)
    result = model.optimum("max", target="good")
    assert abs(result.x[0] - 0.2) < 0.3 and result.interval is None
    assert result.fun >= model.predict_proba(X)[:, 1].max() - 1e-6
    with pytest.raises(ValueError, match="Name the class"):
        model.optimum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "least"}, "goal must be"),
        ({"bounds": [(0, 1)]}, "each of the 5 columns"),
        ({"bounds": {"widht": (0, 1)}}, "is it 'width'"),
        ({"bounds": {"width": (2, 1)}}, "not in order"),
        ({"bounds": {"width": (20, None)}}, "that of the training range"),
        ({"bounds": {"width": (0, np.inf)}}, "finite"),
        ({"bounds": {"width": (0, np.nan)}}, "not in order"),
        ({"bounds": {"width": 3}}, r"must be \(low, high\)"),
        ({"bounds": {"ribs": (2.2, 2.8)}}, "steps of 1"),
        ({"bounds": {"metal": []}}, "no level"),
        ({"fixed": {"metal": "gold"}}, "no level 'gold'"),
        ({"fixed": {"width": "wide"}}, "no value for 'width'"),
        ({"fixed": {"width": (1, 2)}}, "no value for 'width'"),
        ({"fixed": [1]}, "must be a dict"),
        ({"steps": {"width": -1}}, "≥ 0"),
        ({"steps": {"metal": 1}}, "no step"),
        ({"target": "mass"}, "no target 'mass'"),
        ({"coverage": 90}, "between 0 and 1"),
    ],
)
def test_bad_arguments_are_named(parts, arguments, message):
    with pytest.raises(ValueError, match=message):
        parts[1].optimum(**arguments)
