import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from talweg import MLPClassifier, MLPRegressor

# Folds and batches differ between the two; tests/network has the equivalence on the objective.
WEIGHTS_AS_REPEATS = {
    f"check_sample_weight_equivalence_on_{form}_data": "held-out rows differ"
    for form in ("dense", "sparse")
}


@parametrize_with_checks(
    [
        kind(**settings)
        for kind in (MLPRegressor, MLPClassifier)
        for settings in ({"effort": "quick"}, {"solver": "lbfgs"})
    ],
    expected_failed_checks=lambda _: WEIGHTS_AS_REPEATS,
)
def test_estimator_contract(estimator, check):
    check(estimator)


def test_the_names_that_scikit_learn_has(noisy):
    settings = {"solver": "adam", "max_iter": 3, "early_stopping": False, "random_state": 0}
    model = MLPRegressor((4, 3), batch_size="auto", **settings).fit(*noisy)
    assert model.loss_curve_ == MLPRegressor((4, 3), **settings).fit(*noisy).loss_curve_
    assert (model.n_layers_, model.n_outputs_) == (4, 1)
    assert model.loss_ == pytest.approx((1 - model.score(*noisy)) / 2, rel=1e-2)
    assert not hasattr(MLPRegressor(), "loss_")


def test_a_failed_fit_leaves_the_old_model(noisy):
    X, y = noisy
    model = MLPRegressor((2,), solver="lm", max_iter=2, random_state=0).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="rows"):
        model.fit(X[:, :2], y[1:, None])
    assert model.predict(X).tolist() == before.tolist()
