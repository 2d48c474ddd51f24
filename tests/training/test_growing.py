import numpy as np
import pytest

import talweg


@pytest.mark.parametrize("hidden", [[1, 2, 5], [(2, 2), (3, 2), (3, 4)]])
def test_each_size_begins_where_the_one_before_ended(noisy, hidden):
    model = talweg.MLPRegressor(solver="lm", alpha=0, max_iter=8, early_stopping=False)
    model.set_params(random_state=0, dtype="float64")
    result = talweg.sweep(model, *noisy, hidden, restarts=1, grow=True)
    errors = result.training_errors[:, 0]
    assert (np.diff(errors) < 0).all()
    assert result.iterations.tolist() == [[8]] * 3
    # The loss is half the mean squared error of the standardized target.
    first_loss = result.best_estimator.history_.value[0]
    (before,) = errors[:-1][
        [size == result.best_estimator.hidden_layer_sizes for size in result.sizes[1:]]
    ]
    assert first_loss == pytest.approx((before / noisy[1].std()) ** 2 / 2, rel=1e-6)


def test_chains_differ_and_keep_their_folds_apart(rng):
    X, noise = rng.normal(size=(120, 3)), rng.normal(size=120)
    model = talweg.MLPRegressor(solver="lm", max_iter=20, random_state=0)
    result = talweg.sweep(model, X, noise, [2, 4, 8], restarts=2, grow=True)
    assert result.held_out_errors.min() > 0.95 * noise.std()
    assert np.ptp(result.training_errors[-1]) > 0


@pytest.mark.parametrize("hidden", [[3, 2], [2, (2, 2)], [(), 2]])
def test_sizes_that_do_not_contain_each_other_are_refused(noisy, hidden):
    with pytest.raises(ValueError, match="To grow"):
        talweg.sweep(talweg.MLPRegressor(), *noisy, hidden, grow=True)
