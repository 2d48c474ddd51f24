"""Default settings on 32 tables of TabArena, beside one default fit of CatBoost.

The error is 1 − AUC for two classes, the log loss for more, and the RMSE for regression. Both are
timed in this run, on all cores. The rating places an effort among 72 published methods; it is not
an entry on the leaderboard. EFFORTS=quick,standard chooses efforts, and SPLIT=1 another split,
which has no published errors and so no rating. CatBoost is not run on two tables of many classes
and text columns, where it is very slow, so those count in the rating alone.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score

import talweg
from benchmarks.timing import geometric_mean, print_table, timed

EFFORTS = os.environ.get("EFFORTS", "quick,standard,thorough").split(",")
TOO_SLOW = "MIC", "splice"
SPLIT = int(os.environ.get("SPLIT", "0"))


def tasks(data):
    return pd.read_csv(data / "arena" / "index.csv", index_col=0)["task"]


def read(data, name, split):
    """Training X and y, then test X and y."""
    table = pd.read_parquet(data / "arena" / f"{name}.parquet")
    line = (data / "arena" / "splits" / f"{name}.txt").read_text().splitlines()[split]
    test = np.isin(np.arange(len(table)), np.array(line.split(), int))
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    return X[~test], y[~test], X[test], y[test]


def error(predicted, actual):
    """`predicted` has a column for each target or class; a class is its position among those."""
    actual = np.reshape(actual, (len(actual), -1))
    if predicted.shape == actual.shape:
        return float(np.sqrt(np.mean((predicted - actual) ** 2)))
    if predicted.shape[1] == 2:
        return 1 - roc_auc_score(actual[:, 0], predicted[:, 1])
    chosen = np.take_along_axis(predicted, actual.astype(int), axis=1)
    return float(-np.log(np.maximum(chosen, 1e-15)).mean())


def held_out_error(model):
    figures = model.held_out_
    if "rmse" in figures:
        return figures["rmse"]
    return 1 - figures["auc"] if len(model.classes_) == 2 else figures["log_loss"]


def test_error(model, X, y):
    if getattr(model, "classes_", None) is None or not len(model.classes_):
        return error(model.predict(X)[:, None], y)
    return error(model.predict_proba(X), np.searchsorted(model.classes_, y))


def rating(published, errors):
    """The rating at which the expected wins against the published methods equal ours."""
    theirs, ours = published[list(errors)].to_numpy(), np.array(list(errors.values()))
    wins = np.mean((theirs > ours) + (theirs == ours) / 2, axis=1).sum()
    ratings = published["elo"].to_numpy()
    return brentq(lambda r: np.sum(1 / (1 + 10 ** ((ratings - r) / 400))) - wins, 0, 3000)


def run_catboost(task, X, y, X_test, y_test):
    import catboost

    text = [name for name in X if X[name].dtype.kind not in "fiub"]
    X, X_test = (
        t.assign(**{c: t[c].astype(object).fillna("").astype(str) for c in text})
        for t in (X, X_test)
    )
    kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    model = kind(cat_features=text, verbose=False, allow_writing_files=False)
    return timed(lambda: model.fit(X, y))[0], test_error(model, X_test, y_test)


def run_talweg(task, effort, X, y, X_test, y_test):
    kind = talweg.MLPRegressor if task == "regression" else talweg.MLPClassifier
    seconds, model = timed(lambda: kind(effort=effort, random_state=0).fit(X, y))
    predicting, wrong = timed(lambda: test_error(model, X_test, y_test))
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        megabytes = Path(folder, "model").stat().st_size / 1e6
    return {
        "seconds": seconds,
        "error": wrong,
        "honesty": held_out_error(model) / wrong,
        "megabytes": megabytes,
        "microseconds": 1e6 * predicting / len(y_test),
    }


def run(data):
    if data is None:
        print("Skipped: this needs --data.")
        return
    for name in ("healthcare_insurance_expenses", "diabetes"):  # loads the compiled code
        run_talweg(tasks(data)[name], "standard", *read(data, name, 1))
    results, peer = {effort: {} for effort in EFFORTS}, {}

    def rows():
        for name, task in tasks(data).items():
            rows = read(data, name, SPLIT)
            if name not in TOO_SLOW:
                peer[name] = run_catboost(task, *rows)
            seconds, theirs = peer.get(name, (np.nan, np.nan))
            cells = []
            for effort in EFFORTS:
                ours = results[effort][name] = run_talweg(task, effort, *rows)
                cells += [f"{ours['error'] / theirs:.3f}", ours["seconds"]]
            yield name, len(rows[1]), f"{theirs:.5g}", seconds, *cells

    def means():
        published = pd.read_csv(data / "arena" / "published.csv", index_col=0)
        seconds, theirs = np.array(list(peer.values())).T
        for effort in EFFORTS:
            ours = pd.DataFrame(results[effort]).T
            elo = "–" if SPLIT else round(rating(published, ours.error.to_dict()))
            both = ours.loc[list(peer)]
            ratios = both.error / theirs, both.seconds / seconds, ours.honesty
            medians = ours.megabytes.median(), ours.microseconds.median()
            yield (
                effort,
                elo,
                *(f"{geometric_mean(r):.3f}" for r in ratios),
                ratios[0].max(),
                *medians,
            )
        errors = dict(zip(peer, theirs, strict=True))
        yield "CatBoost", "–" if SPLIT else round(rating(published, errors)), 1, 1, *[""] * 4

    ours = [f"{effort}{unit}" for effort in EFFORTS for unit in (" over it", " s")]
    print_table(["table", "rows", "CatBoost's error", "s", *ours], rows())
    over = ["error over CatBoost's", "time over CatBoost's", "held-out over test error"]
    print_table(["effort", "Elo", *over, "worst table", "median MB", "µs a row"], means())
