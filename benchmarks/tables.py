"""The real tables, their splits, and scikit-learn's network behind its preparation."""

import warnings

import numpy as np
import pandas as pd
from sklearn import neural_network
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

CLASSIFICATION = {"sonar", "vowel", "phoneme", "satimage", "magic", "letter", "adult"}


def read(folder, name):
    frame = pd.read_csv(folder / f"{name}.csv")
    if name == "sarcos":
        return frame.iloc[:, :-7], frame.iloc[:, -7:].to_numpy()
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()


def split(X, y, seed=0):
    """Training X and y, then test X and y."""
    order = np.random.default_rng(seed).permutation(len(y))
    test, train = order[: len(y) // 5], order[len(y) // 5 :]
    return X.iloc[train], y[train], X.iloc[test], y[test]


def error(name, predicted, actual):
    if name in CLASSIFICATION:
        return float(np.mean(predicted != actual))
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def fit_scikit_learn(name, X, y):
    preparation = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if name in CLASSIFICATION:
        network = neural_network.MLPClassifier(random_state=0)
    else:
        network = TransformedTargetRegressor(
            neural_network.MLPRegressor(random_state=0), transformer=StandardScaler()
        )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(preparation, network).fit(X, y)
