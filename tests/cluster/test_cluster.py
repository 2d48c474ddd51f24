import _thread
import os
import pickle
import sys
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from trips import trips

import talweg
from talweg import MLPClassifier, MLPRegressor
from talweg.cluster import partitions as cluster
from talweg.cluster import workers
from talweg.learners.options import Options
from talweg.learners.plain import plain_design
from talweg.network.objective import NetworkObjective
from talweg.training.reading import read_examples

N = 1000
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 3))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.05 * rng.normal(size=N)
WEIGHTS = rng.uniform(0.5, 2, N)
FRAME = pd.DataFrame(
    {
        "size": np.where(np.arange(N) < 600, np.nan, X[:, 0]),  # one part has only gaps
        "load": X[:, 1],
        "metal": [None] * 550 + list(rng.choice(["iron", "tin"], N - 550)),
        "grade": pd.Categorical(["low"] * 700 + ["high"] * 300),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N), "D"),
        "y": y,
    }
)
LM = {"hidden_layer_sizes": 5, "solver": "lm", "dtype": "float64", "random_state": 0}


def arrays():
    return da.from_array(X, (300, 3)), da.from_array(y, 300)


def filtered():
    """Chunks of unknown size, some of them empty."""
    padded = da.from_array(np.vstack([X[:400], np.full((300, 3), 99.0), X[400:]]), (100, 3))
    return padded[padded[:, 0] < 99]


def sums(X, y, weights):
    options = Options(hidden_layer_sizes=(4, 3), dtype="float64")
    examples = read_examples(X, y, options, 0, sample_weight=weights)
    design = plain_design(examples, options, "lm")
    net = design.architecture
    objective = NetworkObjective(
        net, design.head.formulas, examples.split(1, 0.2).train, 0.1, np.float64
    )
    x = np.random.default_rng(1).normal(size=net.n_weights)
    return objective.value(x), *objective.gauss_newton(x), objective.hessian_product(x, x[::-1])


def assert_same_sums(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    "given",
    [
        lambda: (da.from_array(X, -1), da.from_array(y, -1), da.from_array(WEIGHTS, -1)),
        lambda: (da.from_array(X, ((0, 1, 0, 998, 1, 0), (2, 1))), da.from_array(y, 77), WEIGHTS),
        lambda: (da.from_array(X, (7, 3)), y, list(WEIGHTS)),
        lambda: (filtered(), pd.Series(y, np.arange(N)[::-1]), da.from_array(WEIGHTS, 500)),
    ],
    ids=["whole", "uneven", "many", "unknown"],
)
def test_sums_equal_one_machines_whatever_the_partitioning(client, given):
    assert_same_sums(sums(*given()), sums(X, y, WEIGHTS))


def test_sums_of_a_frame_with_text_dates_and_gaps(client):
    frame = dd.from_pandas(FRAME, npartitions=7)
    found = sums(frame.drop(columns="y"), frame["y"].repartition(npartitions=3), 2.0)
    assert_same_sums(found, sums(FRAME.drop(columns="y"), y, 2.0))


@pytest.mark.parametrize(
    ("order", "settings"),
    [("sort", {}), ("array", {}), ("sample", {"scheduler": "threads"})],
)
def test_rows_targets_and_weights_stay_paired_in_any_order(client, settings, order):
    def permuted(rows):  # It has no seed, so that a second call gives another order.
        return rows.take(np.random.default_rng().permutation(len(rows)), axis=0)

    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, w=WEIGHTS, key=np.arange(N) % 7)
    table = dd.from_pandas(frame, npartitions=4)
    if order == "array":
        rows = da.from_array(frame.to_numpy(), (250, -1)).map_blocks(permuted, dtype=float)
        given = rows[:, :3], rows[:, 3], rows[:, 4]
    else:
        table = {
            "sample": lambda: table.map_partitions(permuted, meta=frame),
            "sort": lambda: table.sort_values("key"),
        }[order]()
        given = table[list("abc")], table.y, table.w
    model = MLPRegressor(**LM, max_iter=3, early_stopping=False)
    expected = model.fit(X, y, WEIGHTS).predict(X)
    with dask.config.set(settings):
        assert_allclose(model.fit(*given).predict(X), expected, atol=1e-8)
        assert model.score(*given) == pytest.approx(model.score(X, y, WEIGHTS))


def test_arrays_that_were_sorted_one_by_one_are_refused_with_advice_that_works(client):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, key=np.arange(N) % 7)
    table = dd.from_pandas(frame, npartitions=4).sort_values("key")
    model = MLPRegressor(**LM, max_iter=3, early_stopping=False)
    with pytest.raises(ValueError, match="persist"):
        model.fit(table[["x0", "x1", "x2"]].values, table.y.values)
    table, expected = table.persist(), model.fit(X, y).predict(X)
    model.fit(table[["x0", "x1", "x2"]].values, table.y.values)
    assert_allclose(model.predict(X), expected, atol=1e-8)


def test_an_array_that_only_has_dasks_methods_is_read_in_memory():
    class Labelled:  # as xarray's DataArray is
        def __dask_graph__(self):
            return None

        def __array__(self, *_, **__):
            return X

    model = MLPRegressor(**LM, max_iter=2).fit(Labelled(), y)
    assert_array_equal(model.predict(Labelled()), model.predict(X))


def test_many_parts_add_up_by_a_tree_in_a_fixed_order(client, monkeypatch):
    monkeypatch.setattr(cluster, "LARGEST_PART", 300)
    monkeypatch.setattr(workers, "FAN_IN", 3)
    assert_same_sums(sums(*arrays(), None), sums(X, y, None))
    rows = cluster.distribute(*arrays(), None, False)
    gathered, gather = [], client.gather
    monkeypatch.setattr(
        client, "gather", lambda futures: gathered.append(1 * futures) or gather(futures)
    )
    assert rows.add_up(lambda part: [part.first_row]) == [N * k // 12 for k in range(12)]
    assert len(gathered[0]) <= 3


def test_subsets_share_the_table_and_each_worker_has_its_part(client):
    examples = read_examples(*arrays(), Options(), 0)
    split = examples.split(0, 0.2)
    whole, train, held = (
        rows.add_up(lambda shard: [(os.getpid(), shard.table.ctypes.data)])
        for rows in (examples.rows, split.train, split.held)
    )
    assert whole == train == held
    assert {pid for pid, _ in whole} == set(client.run(os.getpid).values())


def test_ten_lm_steps_give_the_same_predictions(client):
    model = MLPRegressor(**LM, max_iter=10).fit(*arrays())
    local = MLPRegressor(**LM, max_iter=10).fit(X, y)
    assert model.n_iter_ == 10
    assert_allclose(model.predict(X), local.predict(X), atol=1e-8)

    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_cluster_empties(client)


def assert_cluster_empties(client):
    for _ in range(200):
        if not any(client.has_what().values()):
            return
        time.sleep(0.05)
    pytest.fail(f"The workers still hold {client.has_what()}.")


def test_a_whole_automatic_fit_ends_at_a_comparable_error(client):
    new = np.random.default_rng(1).normal(size=(2000, 3)).clip(-2, 2)
    truth = np.sin(new[:, 0]) + new[:, 1] * new[:, 2] / 2
    truth += 0.05 * np.random.default_rng(2).normal(size=len(new))
    remote, local = (
        np.std(MLPRegressor(effort="quick", random_state=0).fit(*rows).predict(new) - truth)
        for rows in (arrays(), (X, y))
    )
    assert remote < 1.25 * local < 0.1


def test_a_classifier_with_a_class_that_one_part_lacks(client):
    labels = np.where(np.arange(N) > 900, "late", np.where(y > 0, "up", "down"))
    frame = dd.from_pandas(FRAME.assign(y=labels), npartitions=3)
    inputs, local_inputs = frame.drop(columns="y"), FRAME.drop(columns="y")
    settings = LM | {"max_iter": 3, "class_weight": "balanced"}
    model = MLPClassifier(**settings).fit(inputs, frame["y"], X_val=inputs, y_val=labels)
    local = MLPClassifier(**settings).fit(local_inputs, labels, X_val=local_inputs, y_val=labels)
    assert_allclose(model.predict_proba(inputs), local.predict_proba(local_inputs), atol=1e-8)
    assert_array_equal(model.predict(inputs).compute(), local.predict(local_inputs))


def test_ctrl_c_keeps_the_best_weights_and_frees_the_cluster(client, monkeypatch):
    def interrupt(done):
        if done > 2.5 / 1000:
            _thread.interrupt_main()

    monkeypatch.setattr("talweg.estimators.base._show_progress", interrupt)
    model = MLPRegressor(**LM, verbose=True, max_iter=1000)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*arrays())
    assert_allclose(model.predict(X), MLPRegressor(**LM, max_iter=3).fit(X, y).predict(X))
    assert_cluster_empties(client)


def test_bad_input_is_named(client):
    inputs, targets = arrays()
    gap = da.from_array(np.where(np.arange(N) == 812, np.nan, y), 100)
    for message, settings, given in [
        ("X has 1000 rows, but y has 999", LM, (inputs, targets[1:])),
        ("sample_weight has 5", LM, (inputs, targets, np.ones(5))),
        ("y is missing .* row 812", LM, (inputs, gap)),
        ("y is None", LM, (inputs, None)),
        ("0 sample", LM, (inputs[:0], targets[:0])),
        ("rows and columns", LM, (targets, targets)),
        ("full-batch solver", {"solver": talweg.Adam()}, (inputs, targets)),
    ]:
        with pytest.raises(ValueError, match=message):
            MLPRegressor(**settings).fit(*given)


def test_without_a_client_the_model_is_that_of_the_arrays():
    model = MLPRegressor(**LM, max_iter=5).fit(filtered(), da.from_array(y, 77), WEIGHTS)
    assert_array_equal(
        model.predict(X), MLPRegressor(**LM, max_iter=5).fit(X, y, WEIGHTS).predict(X)
    )


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"pip install 'talweg\[dask\]'"):
        MLPRegressor().fit(*arrays())


@pytest.mark.parametrize("targets", [y, np.column_stack([y, -y])], ids=["one", "two"])
def test_predictions_are_lazy(targets):
    model, calls = MLPRegressor(**LM, max_iter=3).fit(X, targets), []
    watched = filtered().map_blocks(lambda block: calls.append(1) or block, meta=X[:0])
    lazy = model.predict(watched), *model.predict(watched, True), *model.predict_interval(watched)
    expected = model.predict(X), *model.predict(X, True), *model.predict_interval(X)
    assert not calls
    assert model.predict(arrays()[0]).shape == targets.shape
    model.fit(X, -targets)
    for found, wanted in zip(da.compute(*lazy), expected, strict=True):
        assert_allclose(found, wanted, atol=1e-12)


def test_lazy_predictions_match_columns_by_name_and_refuse_wrong_ones_at_once():
    model = MLPRegressor(**LM, max_iter=3).fit(FRAME.drop(columns="y"), y)
    frame = dd.from_pandas(FRAME[FRAME.columns[::-1]], npartitions=5)
    late = frame[frame["grade"] == "high"]  # the first partitions are empty
    assert_allclose(model.predict(late).compute(), model.predict(FRAME[700:]))
    with pytest.raises(ValueError, match="lacks the column 'load'"):
        model.predict(frame.drop(columns="load"))
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(arrays()[0])


def test_a_fit_survives_a_killed_worker(client, monkeypatch):
    victims = list(client.run(os.getpid).values())[:1]

    def kill(done):
        if done > 0.25 and victims:
            psutil.Process(victims.pop()).kill()

    monkeypatch.setattr("talweg.estimators.base._show_progress", kill)
    model = MLPRegressor(**LM, max_iter=10, verbose=True).fit(arrays()[0], y)
    assert not victims
    assert_allclose(
        model.predict(X), MLPRegressor(**LM, max_iter=10).fit(X, y).predict(X), atol=1e-8
    )


def test_auto_derives_columns_from_a_dask_frame(client):
    (table, times), new = trips(2500, seed=0), trips(1000, seed=1)
    frame = dd.from_pandas(table.assign(times=times), npartitions=3)
    model = MLPRegressor(effort="quick", random_state=0)
    model.fit(frame.drop(columns="times"), frame.times)
    derived = next(m.derived for m in model.model_.members if m.derived)
    assert derived.contrasts and derived.lookups
    assert model.score(*new) > 0.9
    assert model.held_out_["r2"] == pytest.approx(model.score(*new), abs=0.03)
    predicted = model.predict(dd.from_pandas(new[0], npartitions=2)).compute()
    assert_allclose(predicted, model.predict(new[0]))
