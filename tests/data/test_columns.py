"""A column gives the same numbers whatever its type, in the model and in its exported module."""

import datetime
import decimal
import re
import runpy
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from talweg import MLPClassifier, MLPRegressor
from talweg.data.table import Table

N = 60
STEPS = np.random.default_rng(0).permutation(N)
NOISE, OTHER = np.random.default_rng(1).normal(size=(2, N))
TIMES = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(STEPS * 37, "h"))
DAYS = 19723 + STEPS * 37 / 24
SECONDS = STEPS * 1200


def fit(X, y=NOISE, **rows):
    return MLPRegressor((2,), solver="lm", max_iter=3, random_state=0).fit(X, y, **rows)


@pytest.fixture
def both(tmp_path):
    """The model's predictions and its exported module's."""

    def both(model):
        model.export(tmp_path / "m.py")
        return model.predict, runpy.run_path(tmp_path / "m.py")["predict"]

    return both


DATE_FORMS = [
    TIMES,
    TIMES.dt.to_period("h"),
    *(TIMES.dt.strftime(f) for f in ("%Y-%m-%d %H:%M", "%m/%d/%y %I:%M %p", "%Y%m%d:%H%M")),
    TIMES.dt.strftime("%a, %d %b %Y %H:%M"),
]
CLOCKS = [datetime.time(s // 3600, s // 60 % 60) for s in SECONDS]
TIME_FORMS = [CLOCKS, [f"{t:%H:%M}" for t in CLOCKS], pd.to_timedelta(SECONDS, "s")]


@pytest.mark.parametrize(
    ("forms", "kind", "numbers"), [(DATE_FORMS, "date", DAYS), (TIME_FORMS, "time", SECONDS)]
)
def test_dates_and_times_in_any_form(both, forms, kind, numbers):
    frames = [pd.DataFrame({"t": form}).mask(np.arange(N)[:, None] == 3) for form in forms]
    frames += [pl.from_pandas(frames[k]) for k in (0, 2)] + [frames[0].to_numpy()]
    for X in frames:
        model = fit(X)
        assert model.model_.schema.columns[0].kind == kind
        assert_allclose(
            model.model_.schema.matrix(X)[:, 0], np.where(STEPS[3] == STEPS, np.nan, numbers)
        )
    for predict in both(model := fit(frames[0])):
        for X in frames:
            assert_allclose(predict(X), model.predict(frames[0]), atol=1e-4)


def test_the_order_of_day_and_month_is_kept_or_asked_for(both):
    model = fit(pd.DataFrame({"t": TIMES.dt.strftime("%m/%d/%Y")}))
    for predict in both(model):
        assert predict({"t": ["01/02/2024"]} if predict != model.predict else [["01/02/2024"]]) == (
            pytest.approx(model.predict([["2024-01-02"]]), abs=1e-4)
        )
    with pytest.raises(ValueError, match=r"'t'.*day or the month first"):
        fit(pd.DataFrame({"t": ["01/02/2024", "03/04/2024"] * 30}))


def test_times_with_and_without_a_zone_do_not_mix(both):
    zoned = pd.DataFrame({"t": TIMES.dt.tz_localize("Asia/Tokyo")})
    model, naive = fit(zoned), pd.DataFrame({"t": TIMES})
    for predict in both(model):
        for X in zoned.astype(str), pl.from_pandas(zoned), zoned.t.dt.tz_convert("UTC").to_frame():
            assert_allclose(predict(X), model.predict(zoned), atol=1e-4)
        for X in naive, naive.astype(str):
            with pytest.raises(ValueError, match="no time zone"):
                predict(X)
    with pytest.raises(ValueError, match="a time zone"):
        fit(naive).predict(zoned)


BIG = 2**53


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (pd.Categorical([True, False]), [True, False]),
        (["yes", "no"], [True, False]),
        ([True, False], pd.Categorical([True, False])),
        ([True, False], ["Yes", "No"]),
        (pd.Categorical([BIG, BIG + 1]), [BIG, BIG + 1]),
        (["007", "010"], [7, 10]),
        ([uuid.UUID(int=1), uuid.UUID(int=2)], [str(uuid.UUID(int=k)) for k in (1, 2)]),
        ([decimal.Decimal("1.5"), decimal.Decimal(2)], [1.5, 2]),
    ],
)
def test_a_column_may_change_its_type(both, trained, given):
    X = pd.DataFrame({"a": trained}).iloc[STEPS % 2]
    model = fit(X, STEPS % 2)
    expected = model.predict(pd.DataFrame({"a": trained}))
    assert expected[1] - expected[0] > 0.5
    for predict in both(model):
        assert_allclose(predict(pd.DataFrame({"a": given})), expected, atol=1e-4)


def test_numbers_in_text_with_words_for_gaps():
    X = pd.DataFrame({"a": ["?", *map(str, STEPS[1:])]})
    assert_allclose(fit(X).model_.schema.matrix(X)[:, 0], [np.nan, *STEPS[1:]])
    with pytest.raises(ValueError, match="'a' is text but holds numbers"):
        fit(pd.DataFrame({"a": [f"{step},5" for step in STEPS]}))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_lists_is_named(library):
    with pytest.raises(ValueError, match=r"'tags'.*list"):
        fit(library.DataFrame({"a": OTHER, "tags": [[1, 2]] * N}))


def test_masks_and_nat_are_gaps_and_durations_are_seconds():
    mask = np.arange(N) == 5
    words = np.ma.array(np.where(STEPS % 2, "a", "b")[:, None], mask=mask)
    assert np.isnan(fit(words).model_.schema.matrix(words)[:, 0]).tolist() == mask.tolist()
    X, minutes = OTHER[:, None], STEPS.astype("m8[m]")
    for y in (
        np.ma.array(NOISE, mask=mask),
        pd.arrays.FloatingArray(NOISE, mask),
        np.where(mask, np.timedelta64("NaT"), minutes),
    ):
        with pytest.raises(ValueError, match="row 5"):
            fit(X, y)
    with pytest.raises(ValueError, match="row 5"):
        MLPClassifier().fit(X, words[:, 0])
    for y in minutes, pd.Series(minutes.astype("m8[ns]")), minutes.tolist():
        assert_allclose(fit(X, y).predict(X), fit(X, 60 * STEPS).predict(X))


@pytest.mark.parametrize("names", [["a", 2024], [400, 410], [0, 1], [("a", 1), ("a", 2)]])
def test_names_need_not_be_text(both, names):
    X = pd.DataFrame(dict(zip(names, (OTHER, NOISE), strict=True)))
    for predict in both(model := fit(X, OTHER - NOISE)):
        assert_allclose(predict(X.iloc[:, ::-1]), model.predict(X), atol=1e-4)


def test_several_targets_are_matched_by_name():
    X, Y = OTHER[:, None], pd.DataFrame({"a": OTHER, "b": 50 - 9 * OTHER})
    model, swapped = (fit(X, Y, X_val=X, y_val=y) for y in (Y, Y[["b", "a"]]))
    assert model.held_out_ == swapped.held_out_
    assert model.score(X, Y[["b", "a"]]) == model.score(X, Y)
    with pytest.raises(ValueError, match="lacks the target 'b'"):
        fit(X, Y, X_val=X, y_val=Y.rename(columns={"b": "c"}))


def test_indexes_in_another_order_are_not_paired_by_position():
    X, y = pd.DataFrame({"a": OTHER}), pd.Series(NOISE)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        fit(X, y.iloc[STEPS])
    with pytest.raises(ValueError, match="X and groups"):
        fit(X, y, groups=pd.Series(STEPS).iloc[::-1])


def test_groups_and_time_may_name_columns():
    X = pl.DataFrame({"a": OTHER, "who": (STEPS // 6).astype(str), "t": list(TIMES.astype(str))})
    by_name = fit(X, groups="who", time="t")
    by_value = fit(X[["a"]], groups=X["who"], time=STEPS)
    assert by_name.unused_columns_ == ["who", "t"] and by_name.held_out_ == by_value.held_out_
    assert_allclose(by_name.predict(X), by_value.predict(X))
    with pytest.raises(ValueError, match="no column named 'patient'"):
        fit(X, groups="patient")


def test_a_level_too_rare_to_keep_is_still_within_the_training_range():
    X = pd.DataFrame({"code": [f"c{k}" for k in np.minimum(STEPS, 30)]})
    model = fit(X)
    assert not model.outside_range(X).any()
    assert model.outside_range([["c1"], ["new"], ["c30"]]).tolist() == [False, True, False]


ROWS = np.arange(N)


@pytest.mark.parametrize(
    ("name", "values", "y", "is_input"),
    [
        ("id", STEPS, NOISE + OTHER, False),
        ("Unnamed: 0", ROWS, NOISE + OTHER, False),
        ("name", [f"part {k}" for k in ROWS], NOISE + OTHER, False),
        ("Id", ROWS, np.sort(NOISE), False),
        ("x", ROWS, NOISE + OTHER, True),
        ("sample", ROWS, ROWS, True),
        ("sample", ROWS, np.sin(ROWS), True),
        ("sample_id", ROWS, OTHER + 0.002 * ROWS + 0.01 * NOISE, True),
        ("run", STEPS, OTHER * (STEPS - 30), True),
    ],
)
def test_an_identifier_is_left_out_unless_the_target_depends_on_it(
    name, values, y, is_input, recwarn
):
    model = fit(pd.DataFrame({"a": OTHER, name: values}), y)
    said = " ".join(str(warning.message) for warning in recwarn)
    assert model.unused_columns_ == ([] if is_input else [name])
    assert (f"{name!r} is left out as an identifier" in said) != is_input


def test_a_leak_is_pointed_out():
    with pytest.warns(UserWarning, match="'total' all but gives 'y' away"):
        fit(pd.DataFrame({"a": OTHER, "total": np.exp(NOISE)}))


def test_the_modules_in_an_export_share_no_name(tmp_path):
    fit(OTHER[:, None]).export(tmp_path / "m.py")
    source = (tmp_path / "m.py").read_text("utf-8")
    names = re.findall(r"^(?:def |class )?(\w+)(?=\(|:| =)", source, re.MULTILINE)
    assert len(names) > 30 and len(names) == len(set(names))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_small_frame_is_read_as_a_large_one_is(library):
    columns = {"a": [None, *OTHER[1:]], "n": STEPS, "flag": OTHER > 0, "t": TIMES.to_numpy()}
    columns |= {"word": [None, *np.where(STEPS % 3, "u", "v")[1:].tolist()], "same": ROWS * 0}
    for names in list(columns), ["a", "n"], ["a", "n", "same"]:
        schema = fit(library.DataFrame(columns)[names]).model_.schema
        for order in names, names[::-1], list(columns)[::-1]:
            X = library.DataFrame(columns)[order]
            used = [column.used for column in schema.columns]
            large = Table(X).matrix(schema.columns, named=True)
            assert_allclose(schema.matrix(X)[:, used], large[:, used], rtol=1e-15)


def test_months_in_text():
    for months in ["2024-01", "2024-03"], ["Jan 2024", "March 2024"]:
        X = pd.DataFrame({"month": months * 30})
        assert fit(X).model_.schema.matrix(X)[:2, 0].tolist() == [19723, 19783]


def test_an_array_that_only_has_the_methods_of_dask_is_read_here():
    class Labelled:  # as xarray's is
        def __array__(self, dtype=None, copy=None):
            return OTHER[:, None]

        def __dask_graph__(self):
            return None

    assert_allclose(
        fit(Labelled()).predict(Labelled()), fit(OTHER[:, None]).predict(OTHER[:, None])
    )


def test_a_time_of_day_wraps_around_midnight():
    X, y = pd.DataFrame({"t": CLOCKS}), np.cos(2 * np.pi * SECONDS / 86_400)
    linear = MLPRegressor((), solver="lm", random_state=0).fit(X, y)
    assert linear.predict([["23:59"], ["12:00"]]) == pytest.approx([1, -1], abs=0.01)
