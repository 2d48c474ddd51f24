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
