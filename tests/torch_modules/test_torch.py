import copy
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import talweg
from talweg.optimize.methods.registry import METHODS

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

from talweg.torch import fit, minimize  # noqa: E402
from talweg.torch.closures import Closure  # noqa: E402
from talweg.torch.objective import TorchObjective  # noqa: E402
from talweg.torch.state import Layers, Weights  # noqa: E402
from talweg.torch.supervised import Supervised  # noqa: E402

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
rng = np.random.default_rng(0)
X = torch.tensor(rng.uniform(-1, 1, (129, 2)), device=DEVICE)
y = torch.sin(2 * X[:, 0]) * X[:, 1]
LABELS = (X[:, 0] > 0).long() + (X[:, 1] > 0).long()


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def network(*middle, inputs=2, outputs=1):
    layers = nn.Linear(inputs, 8), *middle, nn.Tanh(), nn.Linear(8, outputs)
    return nn.Sequential(*layers).to(DEVICE, torch.float64)


def error(module, X=X, y=y):
    return (module.eval()(X)[:, 0] - y).square().mean().item() / 2


def flat(module):
    return nn.utils.parameters_to_vector(module.parameters()).detach().cpu().numpy()


class Layer(nn.Module):
    def __init__(self, inner, function):
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, *x):
        return self.function(self.inner, *x)


def tied():
    first, second = nn.Linear(8, 8), nn.Linear(8, 8)
    second.weight = first.weight
    return network(first, nn.Tanh(), second, nn.Tanh(), first)


def recurrent():
    return network(
        Layer(nn.LSTM(4, 4, batch_first=True), lambda f, x: f(x.view(-1, 2, 4))[0].flatten(1))
    )


def attention():
    block = nn.TransformerEncoderLayer(4, 2, 4, activation="gelu", batch_first=True)
    return network(Layer(block, lambda f, x: f(x.view(-1, 2, 4)).flatten(1)))


def branching():
    return network(Layer(nn.Linear(8, 8), lambda f, x: f(x) if x.abs().max() < 99 else x))


def softmax_curvature(z):
    p = z.softmax(1)
    return torch.diag_embed(p) - p[:, :, None] * p[:, None, :]


SQUARED = y, lambda z: functional.mse_loss(z.view(-1), y[:40]) / 2, lambda z: z.view(-1, 1, 1) ** 0
CASES = {
    "plain": (network, *SQUARED),
    "tied": (tied, *SQUARED),
    "normalized": (lambda: network(nn.BatchNorm1d(8), nn.Dropout()), *SQUARED),
    "recurrent": (recurrent, *SQUARED),
    "attention": (attention, *SQUARED),
    "branching": (branching, *SQUARED),
    "squeezed": (lambda: Layer(network(), lambda f, x: f(x).squeeze()), *SQUARED),
    "two targets": (
        lambda: network(outputs=2),
        X.flip(1),
        lambda z: functional.mse_loss(z, X.flip(1)[:40]),
        lambda z: torch.diag_embed(z**0),
    ),
    "logistic": (
        network,
        y > 0,
        lambda z: functional.binary_cross_entropy(z[:, 0].sigmoid(), (y[:40] > 0).double()),
        lambda z: torch.diag_embed(z.sigmoid() * (1 - z.sigmoid())),
    ),
    "softmax": (
        lambda: network(outputs=3),
        LABELS,
        lambda z: functional.cross_entropy(z, LABELS[:40]),
        softmax_curvature,
    ),
}


def differences(function, weights, directions):
    """Central differences of a function of the weights, along each direction."""
    x, slopes = weights.read(), []
    for direction in directions:
        sides = []
        for step in (1e-5, -1e-5):
            weights.write(x + step * direction)
            sides.append(torch.as_tensor(function()).detach().cpu().numpy())
        slopes.append((sides[0] - sides[1]) / 2e-5)
    weights.write(x)
    return np.array(slopes)


@pytest.mark.parametrize("case", CASES)
def test_derivatives_match_differences(case, monkeypatch):
    monkeypatch.setattr("talweg.torch.objective.PANEL", 10)
    build, targets, loss, curvature = CASES[case]
    module = build().eval()
    weights = Weights(module.parameters())
    terms = Supervised(module, X[:40], targets[:40], None, 13)  # the last chunk has one row
    objective, x = TorchObjective(terms, weights, Layers(module)), weights.read()
    directions = np.random.default_rng(1).normal(size=(4, len(x)))
    value, gradient, matrix = objective.gauss_newton(x)

    outputs = module(X[:40]).detach()
    assert_allclose([value, objective.value(x)], loss(outputs).item(), rtol=1e-12)
    slopes = differences(lambda: loss(module(X[:40])), weights, directions)
    assert_allclose(directions @ gradient, slopes, rtol=1e-5)
    moves = differences(lambda: module(X[:40]).view(40, -1), weights, directions)
    expected = np.einsum("ari,rij,brj->ab", moves, curvature(outputs).cpu(), moves) / 40
    assert_allclose(directions @ matrix @ directions.T, expected, rtol=1e-5)
    bends = differences(
        lambda: objective.value_and_gradient(weights.read())[1], weights, directions
    )
    assert_allclose(objective.hessian_product(x, directions[0]), bends[0], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("solver", METHODS)
@pytest.mark.parametrize("form", ["rows", "closure"])
def test_every_solver_trains_the_module(solver, form):
    module = network()
    line = X[:, 0] - X[:, 1] / 2
    start, settings = error(module, X, line), {"solver": solver, "max_iter": 20}
    if form == "rows":
        result = fit(module, X, line, **settings)
    else:
        result = minimize(module, lambda i: module(X[i])[:, 0] - line[i], n_terms=129, **settings)
    assert result.fun == pytest.approx(error(module, X, line))
    assert result.fun < start / 5
    assert all(p.grad is None for p in module.parameters())


def test_a_linear_module_reaches_the_least_squares_solution_from_arrays():
    inputs, targets = X.cpu().numpy(), y.cpu().numpy() + 1
    module = nn.LazyLinear(1, device=DEVICE)
    assert fit(module, inputs, targets, "lm").success
    expected = np.linalg.lstsq(np.column_stack([inputs, np.ones(129)]), targets)[0]
    assert_allclose(flat(module), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_a_classifier_with_an_embedding_and_two_arguments():
    parts = nn.ModuleList([nn.Embedding(2, 1, sparse=True), network(outputs=3)])
    module = Layer(parts, lambda f, x, k: f[1](torch.cat([x, f[0](k)], 1))).to(DEVICE).double()
    inputs = X[:, :1], (X[:, 1] > 0).long()
    fit(module, inputs, LABELS, "lm", max_iter=25)
    assert torch.equal(module(*inputs).argmax(1), LABELS)


@pytest.mark.parametrize("solver", ["lm", "soap"])
def test_frozen_parameters_stay_and_shared_ones_stay_shared(solver):
    module = tied()
    module[0].requires_grad_(False)
    module.unused = nn.Parameter(X[0].clone())
    before, start = copy.deepcopy(module), error(module)
    fit(module, X, y, solver, max_iter=5)
    assert error(module) < start
    assert torch.equal(module[0].weight, before[0].weight)
    assert torch.equal(module.unused, before.unused)
    assert module[1].weight is module[3].weight
    assert not torch.equal(module[1].weight, before[1].weight)


def test_full_batch_solvers_see_evaluation_mode_and_modes_are_restored():
    module = network(nn.BatchNorm1d(8), nn.Dropout(), nn.Dropout().eval())
    result = fit(module, X, y, max_iter=20)
    assert [layer.training for layer in module] == [True, True, True, False, True, True]
    assert module[1].num_batches_tracked == 0
    assert result.fun == pytest.approx(error(module))


def test_mini_batches_update_statistics_and_the_best_epoch_keeps_its_own():
    module = network(nn.BatchNorm1d(8), nn.Dropout(0.1), nn.BatchNorm1d(8).eval())
    held = {"X_val": X[:50], "y_val": y[:50] / 3, "n_iter_no_change": 3}
    result = fit(module, X, y, talweg.Adam(0.03, batch_size=16), **held)
    scores = result.history.validation
    assert result.reason == "validation"
    assert 0 < np.argmin(scores) == result.nit - 3
    assert module[1].num_batches_tracked == 8 * np.argmin(scores)  # not the 129th row
    assert module[3].num_batches_tracked == 0
    assert error(module, X[:50], y[:50] / 3) == pytest.approx(min(scores))


def test_ctrl_c_leaves_the_best_weights():
    module, values = network(), []

    def interrupt(*_):
        if len(values) == 5:
            raise KeyboardInterrupt

    hook = module.register_forward_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(module, X, y, callback=lambda history: values.append(history.value[-1]))
    hook.remove()
    assert module.training
    assert error(module) == pytest.approx(min(values), rel=1e-12)


def test_divergence_warns_and_keeps_finite_weights_and_statistics():
    module = network(nn.BatchNorm1d(8))
    start = error(module)
    with pytest.warns(ConvergenceWarning, match="Diverged"):
        fit(module.train(), X, y, talweg.SGD(1e6))
    assert error(module) == start


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs", "lm"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_training_under_autocast(solver, dtype):
    module, line = network().float(), (X[:, 0] - X[:, 1] / 2).float()
    with torch.autocast(DEVICE, dtype):
        result = fit(module, X, line, solver, max_iter=20)
        assert error(module, X.float(), line) == pytest.approx(result.fun, rel=1e-3)
    assert error(module, X.float(), line) < 0.01 * line.var()


@pytest.mark.parametrize("solver", ["lbfgs", "lm", "gd"])
def test_float16_sums_do_not_overflow(solver):
    module, inputs = nn.Linear(2, 1).to(DEVICE).half(), X.repeat(30, 1)
    fit(module, inputs, 100 + 20 * inputs[:, 0], solver, max_iter=40)
    assert_allclose(flat(module), [20, 0, 100], atol=0.5)


def new_storage(layer, x):
    layer.weight.data = layer.weight.data.renorm(2, 0, 50)
    return layer(x)


def new_parameter(layer, x):
    layer.weight = nn.Parameter(layer.weight.detach().renorm(2, 0, 50))
    return layer(x)


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "lm"])
@pytest.mark.parametrize("rebind", [new_storage, new_parameter])
def test_a_layer_that_rebinds_its_weights_trains_like_any_other(solver, rebind):
    plain = network()
    module = copy.deepcopy(plain)
    module[0] = Layer(module[0], rebind)
    for each in plain, module:
        fit(each, X, y, solver, max_iter=3)
    assert_allclose(flat(module), flat(plain), atol=1e-8)


def test_sparsity_drops_the_inputs_of_the_layer_that_runs_first():
    parts = nn.ModuleList([nn.Linear(8, 1), nn.Linear(2, 8)])
    module = Layer(parts, lambda f, x: f[0](f[1](x).tanh())).to(X)
    fit(module, X, X[:, 1].sin(), talweg.SOAP(0.03, sparsity=0.15), max_iter=40)
    unused, used = parts[1].weight.norm(dim=0).tolist()
    assert unused < 0.02 * used
    with pytest.raises(ValueError, match="Linear"):
        parts[1].requires_grad_(False)
        fit(module, X, y, talweg.SOAP(sparsity=0.1))


def test_dropout_is_on_in_batches_of_one_row():
    module, modes = network(nn.BatchNorm1d(8), nn.Dropout()), set()
    module[2].register_forward_hook(lambda m, x, _: modes.add((len(x[0]) == 1, m.training)))
    fit(module, X[:9], y[:9], talweg.Adam(batch_size=1), max_iter=1)
    assert modes == {(True, True), (False, False)}


def test_cudnn_is_off_only_while_a_recurrent_layer_is_evaluated(request):
    if conv := getattr(torch.backends.cudnn, "conv", None):
        request.addfinalizer(partial(setattr, conv, "fp32_precision", conv.fp32_precision))
        conv.fp32_precision = "ieee"
    module, seen = recurrent(), set()
    module.register_forward_hook(lambda m, *_: seen.add((m.training, torch.backends.cudnn.enabled)))
    fit(module, X, y, "adam", max_iter=1)
    assert seen == {(True, True), (False, False)} and torch.backends.cudnn.enabled


@pytest.mark.parametrize("form", ["rows", "closure"])
def test_running_out_of_memory_is_not_taken_for_a_refusal_to_batch(form, monkeypatch):
    monkeypatch.setattr(torch.func, "vmap", lambda _: torch.empty(2**60, dtype=torch.int8))
    module = network()
    with pytest.raises(RuntimeError, match="memory"):
        fit(module, X, y, "lm") if form == "rows" else minimize(module, lambda: module(X), "lm")


def oscillator(module, n_points):
    """The residuals of u″ = −u with u(0) = 0 and u′(0) = 1."""

    def residuals():
        t = torch.linspace(0, 3, n_points).to(X)[:, None].requires_grad_()
        u = module(t)
        (speed,) = torch.autograd.grad(u.sum(), t, create_graph=True)
        (acceleration,) = torch.autograd.grad(speed.sum(), t, create_graph=True)
        return acceleration + u, u[0], speed[0] - 1

    return residuals


@pytest.mark.parametrize("n_points", [10, 60], ids=["by rows", "by columns"])
def test_the_gauss_newton_system_of_a_closure_that_calls_autograd(n_points):
    module = network(inputs=1)
    weights, residuals = Weights(module.parameters()), oscillator(module, n_points)
    objective = TorchObjective(Closure(residuals, None, None, DEVICE), weights, Layers(module))
    _, gradient, matrix = objective.gauss_newton(weights.read())

    def joined():
        return torch.cat([part.view(-1) for part in residuals()]).detach().cpu()

    columns = differences(joined, weights, np.eye(weights.size))
    assert_allclose(matrix, columns @ columns.T, atol=1e-6)
    assert_allclose(gradient, columns @ joined().numpy(), atol=1e-6)


def test_a_physics_informed_network_solves_its_equation():
    module = network(inputs=1)
    with torch.no_grad():  # the caller's mode does not matter
        minimize(module, oscillator(module, 30), "lm", max_iter=60)
    t = torch.linspace(0, 3, 100).to(X)[:, None]
    assert (module(t) - t.sin()).abs().max() < 1e-3


@pytest.mark.parametrize("solver", ["bfgs", "adam"])
def test_a_scalar_loss_of_bare_tensors(solver):
    a, b = torch.zeros((), requires_grad=True), torch.zeros(2, requires_grad=True)
    minimize([a, b], lambda: (a - 0.3).cosh() + (b + a).square().sum(), solver)
    assert_allclose([a.item(), *b.tolist()], [0.3, -0.3, -0.3], atol=0.01)


def test_a_mean_over_terms_in_chunks_and_a_validation_closure():
    c = torch.zeros((), dtype=y.dtype, device=DEVICE, requires_grad=True)

    def closure(terms):
        return (c - y[terms]).square().mean()

    assert minimize(c, closure, n_terms=129, chunk_size=50).fun == pytest.approx(
        y.var(0, False).item()
    )
    assert c.item() == pytest.approx(y.mean().item())
    c.data.fill_(5)
    minimize(
        c, closure, talweg.GradientDescent(0.25), n_terms=129, validation=lambda: c[None] - 1.2
    )
    assert c.item() == pytest.approx((5 + 3 * y.mean().item()) / 4)  # halfway there, twice


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: fit(m, X, y[1:]), "X has 129 rows, but y has 128"),
        (lambda m: fit(m, X, X), r"returns the shape \(1,\), but y has the shape \(2,\)"),
        (lambda m: fit(m, X[:0], y[:0]), "must have rows"),
        (lambda m: fit(m, X, y / 0), "neither missing"),
        (lambda m: fit(m, X.log(), y), "not finite"),
        (lambda m: fit(m, X, y, X_val=X.log(), y_val=y), "not finite"),
        (lambda m: fit(m, X, ["a"] * 129), "y must be numbers"),
        (lambda m: fit(m, X, y, loss="log_loss"), "from 0 to 1"),
        (lambda m: fit(network(outputs=2), X, LABELS), "labels must be 0 to 1"),
        (lambda m: fit(m, X, y, "simplex"), "must be one of"),
        (lambda m: fit(m, X, y, X_val=X), "together"),
        (lambda m: fit(m.requires_grad_(False), X, y), "nothing to train"),
        (lambda m: minimize(m, lambda: m(X).sum(), "lm"), "return its residuals"),
        (lambda m: minimize(m, lambda: m(X).sum().item()), "real tensors"),
        (lambda m: minimize(m, lambda: m(X).detach()), "does not depend"),
    ],
)
def test_bad_input_is_named_and_leaves_the_module_alone(call, message):
    module = network()
    before = flat(module)
    with pytest.raises((ValueError, TypeError), match=message):
        call(module)
    assert module.training
    assert (flat(module) == before).all()


def test_a_missing_extra_gives_the_install_command():
    code = "import sys, talweg; sys.modules['torch'] = None; talweg.torch"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'talweg[torch]'" in run.stderr
