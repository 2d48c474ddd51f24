import html
import re
from contextlib import contextmanager

import matplotlib.image
import matplotlib.pyplot as plt
import numpy as np
import pytest

from talweg.gallery import page


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The folder of the gallery, and the figures that were saved in it."""
    folder, figures, saving = tmp_path_factory.mktemp("gallery") / "new", [], page.saving

    @contextmanager
    def keeping(*args):
        with saving(*args) as figure:
            figures.append(figure)
            yield figure

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "saving", keeping)
        assert page.write_gallery(folder) == sorted(folder.iterdir())
    return folder, figures


def legend(ax):
    return ax.get_legend().get_texts()[0].get_text()


def test_the_page_has_every_picture_and_code_that_draws_it_again(drawn, monkeypatch):
    folder, figures = drawn
    assert all(matplotlib.image.imread(path).std() > 0.05 for path in folder.glob("*.png"))
    text = (folder / "index.html").read_text("utf-8")
    setup, *listings = map(html.unescape, re.findall("<code>(.*?)</code>", text, re.DOTALL))
    assert len(listings) == text.count("<figcaption>") == text.count("<img") == len(figures)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    for listing in listings:
        compile(listing, "listing", "exec")
    exec(f"{setup}\n{listings[1]}", names := {})
    assert [*map(legend, names["figure"].axes)] == [*map(legend, figures[1].axes)]
    plt.close("all")


def test_the_rates_run_from_slow_to_divergent(drawn):
    slow, fast, limit, beyond = map(legend, drawn[1][0].axes)
    assert (slow, fast, limit) == ("719 steps", "175 steps", "1,000 steps, not converged")
    assert beyond.endswith("diverged")


def test_steepest_descent_turns_at_right_angles_and_cg_takes_two_steps(drawn):
    steepest, cg = drawn[1][3].axes[:2]
    steps = np.diff(steepest.transData.transform(steepest.lines[0].get_xydata()[:6]), axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    np.testing.assert_allclose((steps[1:] * steps[:-1]).sum(axis=1), 0, atol=1e-3)
    assert legend(cg) == "cg: 2 steps"


def test_mini_batches_wander_and_settle_only_at_a_falling_rate(drawn):
    full, constant, falling = (ax.lines[0].get_xydata() for ax in drawn[1][4].axes[:3])
    assert len(constant) - 1 == 50 * (len(full) - 1)
    assert np.abs(falling[-50:]).max() < 0.05 < 0.3 < np.abs(constant[-50:]).max()


def test_large_networks_overfit(drawn):
    _, held_out, training = (line.get_ydata() for line in drawn[1][5].axes[-1].lines)
    assert held_out[0] > 2 * held_out.min()
    assert held_out[-3:].mean() > 1.2 * held_out.min()
    assert training[-1] < training[held_out.argmin()] / 3
