import numpy as np
import polars as pl
import pytest

from talweg.files.options import ReadOptions, Roles
from talweg.files.review import read_reviewed

N = 200
RNG = np.random.default_rng(0)
A, B, NOISE = RNG.normal(size=(3, N))


@pytest.fixture
def read(tmp_path):
    def read(columns, targets=("y",), options=(), **roles):
        pl.DataFrame({"a": A, "b": B, "y": A + B + NOISE} | columns).write_csv(tmp_path / "t.csv")
        return read_reviewed(
            tmp_path / "t.csv", Roles(targets, **roles), ReadOptions(**dict(options))
        )

    return read


def test_roles(read):
    columns = {"w": A**2, "part": ["p", "q"] * 100, "t": B, "code": ["07", "8"] * 100, "junk": A}
    data = read(
        columns,
        (" Y", "b"),
        ignore=("JUNK",),
        categorical=("code",),
        weight="w",
        group="8",
        time="t",
    )
    assert data.X.schema == {"a": pl.Float64, "part": pl.String, "code": pl.Categorical()}
    assert data.y.columns == ["y", "b"]
    assert data.X["code"][:2].to_list() == ["07", "8"]
    np.testing.assert_array_equal(data.rows["sample_weight"], A**2)
    np.testing.assert_array_equal(data.rows["time"], B)
    assert data.rows["groups"].n_unique() == N


def test_columns_that_say_nothing_are_left_out_and_named(read):
    columns = {
        "SampleID": RNG.permutation(N),
        "name": [f"part {i}" for i in range(N)],
        "same": [0.1] * N,
        "blank": [None] * N,
        "year": range(1800, 2000),
        "ID": A + 10,  # an inner diameter
    }
    data = read(columns)
    assert data.X.columns == ["a", "b", "year", "ID"]
    assert {c.name: c.role for c in data.columns if c.role.startswith("left")} == {
        "SampleID": "left out: identifier",
        "name": "left out: identifier",
        "same": "left out: constant",
        "blank": "left out: empty",
    }
    assert "SampleID" in read(columns, use=("sampleid",)).X.columns


def test_rows_without_a_target_are_counted(read):
    data = read({"y": ["?", "", *map(str, A[2:])], "w": B**2}, weight="w")
    np.testing.assert_array_equal(data.X["a"], A[2:])
    assert len(data.rows["sample_weight"]) == N - 2
    assert "Rows without a target are left out: 2." in data.notes


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", ["0", "1"], "classification"),
        ("y", ["Yes", "No"], "classification"),
        ("y", ["007", "010", "1", "2"], "classification"),
        ("y", ["hid", "hId", "AA", "Aa"], "classification"),
        ("class", ["1", "2", "3", "7"], "classification"),
        ("y", ["1", "2", "3", "7"], "regression"),
        ("y", ["0.5", "1.5"], "regression"),
    ],
)
def test_the_task_follows_the_target(read, name, values, task):
    column = values * (N // len(values))
    data = read({name: column}, (name,))
    assert data.task == task
    assert data.y[name].to_list() == (column if task == "classification" else [*map(float, column)])


def test_a_dash_among_class_codes_is_a_gap(read):
    assert read({"y": ["0", "1", "-", "1"] * 50}).y["y"].to_list() == ["0", "1", "1"] * 50


def test_spellings_of_one_level_are_merged_aloud(read):
    data = read({"kind": ["Steel", "steel.", *["steel", "oak"] * 99]})
    assert set(data.X["kind"]) == {"steel", "oak"}
    assert "is read as 'steel'" in data.notes[0]


def test_cautions(read):
    assert read({}).notes == []
    assert "'leak' all but gives 'y' away" in read({"leak": np.exp(A + B + NOISE)}).notes[0]
    classes = {"y": np.where(A > 0, "high", "low")}
    assert [note[:4] for note in read(classes).notes] == ["'a' "]
    assert "Possibly targets too, but used as inputs: 'y2'" in read({"y2": NOISE}).notes[0]


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({}, {"targets": ()}, "--target: 'a', 'b', 'y'"),
        ({}, {"ignore": ("y",)}, "'y' is a target"),
        ({}, {"ignore": ("a,b",)}, "no column is left"),
        ({}, {"targets": ("y", "a"), "task": "classification"}, "each is a label"),
        ({"w": [1, -1] * 100}, {"weight": "w"}, "line 3, column 'w'"),
        ({"g": ["p", None] * 100}, {"group": "g"}, "line 3, column 'g'"),
        ({"t": ["p", "q"] * 100}, {"time": "t"}, "dates or numbers"),
        ({"y": ["high", *map(str, A[1:])]}, {}, "line 2, column 'y': 'high' is not a number"),
    ],
)
def test_refused(read, columns, roles, message):
    with pytest.raises(ValueError, match=message):
        read(columns, **roles)


@pytest.mark.parametrize(
    ("wanted", "targets"),
    [("4-6", "y1 y2 y-3"), ("Y?", "y1 y2"), ("y*", "y y1 y2 y-3"), ("y1-y2,y-3", "y1 y2 y-3")],
)
def test_ranges_and_patterns(read, wanted, targets):
    assert read({"y1": A, "y2": B, "y-3": A}, (wanted,)).y.columns == targets.split()


@pytest.mark.parametrize("code", [-200, -999, 9999, 999.9])
def test_a_repeated_code_stops_in_a_target_and_is_noted_in_an_input(read, code):
    coded = np.where(np.arange(N) % 20, 30 + 5 * NOISE, code)
    with pytest.raises(ValueError, match=f"10 rows.*--missing {code},.*--not-missing {code}"):
        read({"y": coded})
    assert read({"y": coded}, options={"missing": (str(code),)}).y.height == 190
    assert read({"y": coded}, options={"not_missing": (str(code),)}).y.height == 200
    assert f"--missing {code}" in read({"a": coded}).notes[0]


def test_zeros_caps_and_long_tails_are_no_codes(read):
    tail = np.exp(2 * NOISE)
    for y in np.where(A > 0, 500 + B, 0), (100 * tail).clip(0, 1000), (10 * tail).round():
        assert not any("far from" in note for note in read({"y": y}).notes)


def test_row_numbers_that_the_target_depends_on(read):
    drifting = {"y": A + np.arange(N) / 50}
    assert read(drifting | {"id": range(N)}).X.columns == ["a", "b"]
    assert read(drifting | {"run": range(N)}).X.columns == ["a", "b", "run"]


def test_declared_categories_in_parquet_stay_categories(tmp_path):
    ages = pl.Series(["21", "26", "31", "50plus"] * 50, dtype=pl.Categorical)
    pl.DataFrame({"age": ages, "y": A}).write_parquet(tmp_path / "t.parquet")
    assert read_reviewed(tmp_path / "t.parquet", Roles(("y",)), ReadOptions()).X["age"].equals(ages)
