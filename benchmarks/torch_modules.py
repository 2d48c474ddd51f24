"""Time to a given error on one PyTorch module, against PyTorch's own optimizers.

The given error is what the peer has after a fixed number of steps, from the same weights. The
peers run in their fastest setting of those tried. With a GPU the problems have a million rows.
"""

import copy
import math
import statistics
import time

import torch
import torch_levenberg_marquardt as peer
from torch import nn

import talweg.torch
from benchmarks.timing import geometric_mean, print_table, timed

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
PROBLEMS = [(1000, 2, (20,)), (5000, 4, (16, 16)), (10_000, 8, (24, 24))]  # rows, inputs, units
SEEDS = 3
LM_STEPS, LBFGS_STEPS = 25, 200


def problem(rows, inputs, hidden, seed):
    torch.manual_seed(seed)
    X = torch.rand(rows, inputs) * 2 - 1
    y = torch.sin(3 * X[:, :1] * X[:, 1:2]) + torch.cos(2 * X.mean(1, keepdim=True) * inputs**0.5)
    layers = []
    for before, units in zip((inputs, *hidden), hidden, strict=False):
        layers += [nn.Linear(before, units), nn.Tanh()]
    module = nn.Sequential(*layers, nn.Linear(hidden[-1], 1))
    return module.to(DEVICE), X.to(DEVICE), (y + 0.01 * torch.randn_like(y)).to(DEVICE)


def peer_lm(module, X, y, setting):
    trainer = peer.training.LevenbergMarquardtModule(
        module, solve_method="cholesky", max_batch_size=setting
    )
    for _ in range(LM_STEPS):
        yield trainer.training_step(X, y)[1].item()


def peer_lbfgs(module, X, y, setting):
    """One call of `step`, since each call begins with an evaluation of its own."""
    optimizer = torch.optim.LBFGS(
        module.parameters(),
        max_iter=LBFGS_STEPS,
        max_eval=10 * LBFGS_STEPS,
        tolerance_grad=0,
        tolerance_change=0,
        history_size=setting,
        line_search_fn="strong_wolfe",
    )
    trace = []

    def closure():
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(module(X), y)
        loss.backward()
        trace.append((loss.item(), time.perf_counter()))
        return loss

    optimizer.step(closure)
    return trace


def trace_lm(*arguments):
    return [(error, time.perf_counter()) for error in peer_lm(*arguments)]


def race(solver, trace, settings, module, X, y):
    """The mean squared error to reach, and the seconds that we and the peer take to it."""
    traces = []
    for setting in settings:
        fresh, start = copy.deepcopy(module), time.perf_counter()
        traces.append([(error, at - start) for error, at in trace(fresh, X, y, setting)])
    goal = min(error for steps in traces for error, _ in steps) * 1.01
    theirs = min(at for steps in traces for error, at in steps if error <= goal)
    ours, result = timed(lambda: talweg.torch.fit(module, X, y, solver, target=goal / 2, tol=0))
    return goal, ours if result.success else math.inf, theirs


def run(data=None):
    on_cpu = DEVICE.type == "cpu"
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE.type
    print(f"Device: {name}. Each row is the start with the median ratio, of {SEEDS}.")
    for solver, peer_name, trace, settings in [
        ("lm", "torch-levenberg-marquardt", trace_lm, (None, 2000) if on_cpu else (10**5,)),
        ("lbfgs", "torch.optim.LBFGS", peer_lbfgs, (20, 100)),
    ]:
        race(solver, trace, settings[:1], *problem(*PROBLEMS[0], 0))  # warms both up
        table = []
        for rows, inputs, hidden in PROBLEMS:
            rows = rows if on_cpu else 10**6
            problems = [problem(rows, inputs, hidden, seed) for seed in range(SEEDS)]
            races = [race(solver, trace, settings, *given) for given in problems]
            ratios = [theirs / ours for _, ours, theirs in races]
            ratio = statistics.median_low(ratios)
            goal, ours, theirs = races[ratios.index(ratio)]
            weights = sum(p.numel() for p in problems[0][0].parameters())
            table.append([rows, weights, goal**0.5, ours, theirs, min(ratios), ratio])
        header = ["rows", "weights", "RMSE", f"{solver} (s)", f"{peer_name} (s)", "worst", "ratio"]
        print_table(header, table)
        print(f"Geometric mean of the ratios: {geometric_mean(row[-1] for row in table):.3g}")
