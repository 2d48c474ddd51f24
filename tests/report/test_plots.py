import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

import talweg

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    return Figure().subplots()


def bowl(w):
    return (w[0] - 1) ** 2 + 4 * w[1] ** 2, np.array([2 * (w[0] - 1), 8 * w[1]])


def descend(method, **settings):
    return talweg.minimize(bowl, [3, 2], True, method=method, keep_path=True, **settings)


def sine():
    x = np.random.default_rng(0).random((100, 1))
    return x, np.sin(6 * x[:, 0])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_paths_lie_over_true_contours_and_divergence_does_not_set_the_scale(ax):
    runs = {"cg": descend("cg"), "wild": descend(talweg.GradientDescent(1.0))}
    assert talweg.plot_paths(bowl, runs, ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), runs["cg"].history.path)
    assert legend(ax)[0] == f"cg: {runs['cg'].nit} steps"
    assert legend(ax)[1].endswith("diverged")
    assert np.abs([ax.get_xlim(), ax.get_ylim()]).max() < 5
    (contours,) = ax.collections
    assert bowl(contours.get_paths()[5].vertices.T)[0] == approx(contours.levels[5], rel=0.01)


def test_a_run_without_its_path_is_refused(ax):
    with pytest.raises(ValueError, match="keep_path=True"):
        talweg.plot_paths(bowl, talweg.minimize(bowl, [3, 2], True), ax)


def test_a_surface_takes_a_function_with_holes_or_a_model():
    X = np.random.default_rng(0).random((100, 2))
    model = talweg.MLPRegressor(solver="lm", max_iter=10, random_state=0).fit(X, 5 * X[:, 0])
    for fun, top in ((lambda w: np.sqrt(w[0] - 0.2), 0.8**0.5), (model, 5)):
        ax = talweg.plot_surface(fun, (0, 1), (0, 1), Figure().add_subplot(projection="3d"))
        assert np.nanmax(ax.collections[0].get_array()) == approx(top, rel=0.03)


def test_a_line_search_shows_its_bracket_and_every_probe(ax):
    calls = []

    def f(x):
        calls.append(x)
        return (x - 3) ** 2

    found = talweg.bracket(f, 0, 0.1)
    probes = calls.copy()
    talweg.plot_line_search(f, found, ax)
    assert ax.lines[1].get_xdata().tolist() == probes
    assert ax.patches[0].get_bbox().intervalx == approx([found[0], found[2]])


def test_cost_counts_two_for_a_value_and_five_with_its_gradient(ax):
    run = talweg.minimize(lambda w: bowl(w)[0], [3, 2], lambda w: bowl(w)[1], method="steepest")
    values, gradients = run.history.n_values[-1], run.history.n_gradients[-1]
    cost = talweg.plot_history(run, "cost", ax).lines[0].get_xdata()[-1]
    assert values > gradients
    assert cost == approx((2 * (values - gradients) + 5 * gradients) / 5)


def test_labels_stay_text(ax):
    talweg.plot_history({"_first": descend("cg"), "$\\frac$": descend("gd")}, ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text := io.StringIO(), format="svg")
    assert "_first</text>" in text.getvalue()
    assert ">$\\frac$</text>" in text.getvalue()


def test_a_loaded_model_has_steps_but_no_seconds(ax, tmp_path):
    model = talweg.MLPRegressor(solver="lm", max_iter=5).fit(*sine())
    model.save(tmp_path / "m.talweg")
    loaded = talweg.load(tmp_path / "m.talweg")
    training, validation = talweg.plot_history(loaded, ax=ax).lines
    assert training.get_ydata()[1:] == approx(model.loss_curve_)
    assert validation.get_ydata()[1:] == approx(model.validation_scores_)
    with pytest.raises(ValueError, match="no record of seconds"):
        talweg.plot_history(loaded, "seconds", ax)


def test_a_sweep_shows_every_start(ax):
    result = talweg.sweep(talweg.MLPRegressor(max_iter=5), *sine(), [1, (2, 2)], restarts=3)
    starts = result.plot(ax).lines[0]
    assert starts.get_ydata() == approx(result.held_out_errors.ravel())
    assert starts.get_xdata().round().tolist() == [0, 0, 0, 1, 1, 1]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2×2"]


def test_a_comparison_ranks_solvers_by_held_out_error(ax):
    results = talweg.compare(
        talweg.MLPRegressor(max_iter=10, random_state=0), *sine(), ["gd", "lm"]
    )
    talweg.plot_comparison(results, "steps", ax)
    assert legend(ax) == [f"{name}: {results[name].error:.3g}" for name in ("lm", "gd")]


def test_of_many_solvers_the_best_of_each_family_stands_out(ax):
    results = talweg.compare(talweg.MLPRegressor(3, max_iter=3, random_state=0), *sine())
    talweg.plot_comparison(results, "steps", ax)
    assert len(ax.lines) == len(results)
    assert legend(ax)[0].startswith(min(results, key=lambda name: results[name].error))
    assert legend(ax)[3:] == [f"{len(results) - 3} more"]


def test_a_fit_is_drawn_with_its_interval_and_its_rows(ax):
    X, y = sine()
    model = talweg.MLPRegressor(solver="lm", max_iter=10, random_state=0).fit(X, y)
    curve, rows = talweg.plot_fit(model, X, y, ax, coverage=0.8).lines
    grid, band = curve.get_xdata()[:, None], ax.collections[0].get_paths()[0].vertices[:, 1]
    low, high = model.predict_interval(grid, 0.8)
    assert curve.get_ydata() == approx(model.predict(grid))
    assert (band.min(), band.max()) == approx((low.min(), high.max()))
    assert rows.get_ydata() == approx(y)
    with pytest.raises(ValueError, match="one input, not 2"):
        talweg.plot_fit(model.fit(np.hstack([X, X**2]), y), ax=ax)


def test_a_decision_boundary_lies_where_the_classes_are_equally_likely(ax, rng):
    X = rng.normal(size=(200, 2))
    y = np.where(X[:, 0] + rng.normal(0, 0.3, 200) > X[:, 1] ** 2, "$in", "out")
    model = talweg.MLPClassifier(3, solver="lm", max_iter=10, random_state=0).fit(X, y)
    talweg.plot_decision_boundary(model, X, y, ax)
    boundary = ax.collections[-1].get_paths()[0].vertices
    np.testing.assert_allclose(model.predict_proba(boundary), 0.5, atol=0.02)
    np.testing.assert_array_equal(ax.lines[1].get_xydata(), X[y == "out"])


def test_a_legend_lies_outside_axes_that_have_one_scale():
    ax = Figure(layout="constrained").subplots()
    talweg.plot_paths(bowl, {"cg": descend("cg")}, ax).figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert 0 <= box.y0 < box.y1 < ax.xaxis.label.get_window_extent().y0
    assert ax.get_aspect() == 1
