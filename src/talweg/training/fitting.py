"""The way in to training."""

from dataclasses import replace
from typing import Any

from talweg.auto.recipe import fit_automatically
from talweg.compiled.threads import parallel_map, single_threaded_blas
from talweg.data.examples import Examples, Split, read_examples
from talweg.learners.trainee import Trainee
from talweg.model.model import Model
from talweg.network.rows import LocalRows
from talweg.optimize.minibatch.adam import Adam
from talweg.training.options import Options
from talweg.training.plain import finish, fit_plain, full_batch_solver, plain_design
from talweg.training.result import Fit, Interrupted, Progress
from talweg.training.sampled import fit_from_sample

__all__ = ["Fit", "Interrupted", "Options", "fit", "partial_fit"]


def fit(
    X: Any,
    y: Any,
    options: Options,
    *,
    start: Model | None = None,
    progress: Progress | None = None,
    **rows: Any,
) -> Fit:
    """Train a model. Ctrl-C raises `Interrupted` once there are weights to keep.

    `rows` may be `sample_weight`, `groups`, `time`, `X_val` and `y_val`. With `start`, training
    goes on from that model's leading network, and holds out the same rows as it did.
    """
    seed = start.summary["seed"] if start else options.seed()
    examples = read_examples(X, y, options, seed, like=start.schema if start else None, **rows)
    with single_threaded_blas():
        if start is None and options.solver == "auto":
            local = isinstance(examples.rows, LocalRows)
            return (fit_automatically if local else fit_from_sample)(examples, options, progress)
        like, solver = start.members[0] if start else None, options.solver
        if like is not None:
            net = like.architecture
            if options.hidden not in (None, net.hidden) or options.activation not in (
                None,
                net.activation,
            ):
                raise ValueError(
                    f"A warm start must keep the network's {net.hidden} {net.activation} units."
                )
            solver = full_batch_solver(net, options) if solver == "auto" else solver
        return fit_plain(examples, options, solver, like, progress)


def partial_fit(
    X: Any, y: Any, options: Options, model: Model | None, trainees: list[Trainee], **rows: Any
) -> Fit:
    """One more iteration for each network, on these rows. `trainees` carry the solver's state."""
    if options.alpha == "evidence" or options.class_weight == "balanced":
        raise ValueError(
            "alpha='evidence' and class_weight='balanced' need all rows at once: use fit."
        )
    seed = model.summary["seed"] if model else options.seed()
    examples = read_examples(X, y, options, seed, like=model.schema if model else None, **rows)
    if trainees and trainees[0].options == options:
        for trainee in trainees:
            trainee.split = Split(examples.rows, None)
            trainee.run.replace_objective(trainee.objective(examples.rows, trainee.design.alpha))
    else:
        trainees = _streaming_trainees(examples, options, model)
    with single_threaded_blas():
        parallel_map(lambda trainee: trainee.run.advance(1), trainees, options.n_jobs)
    for trainee in trainees:
        if trainee.run.stop is None:  # the caller decides when to stop, so the last step stands
            trainee.run.best = trainee.run.point
    shares = [member.share for member in model.members] if model else [1.0]
    return finish(examples, trainees, shares, "Trained by partial_fit.", [])


def _streaming_trainees(examples: Examples, options: Options, model: Model | None) -> list[Trainee]:
    solver: Any = options.configure(Adam(1e-3) if options.solver == "auto" else options.solver)
    if solver.stochastic and solver.schedule is None:  # there is no known end to fall toward
        solver = replace(solver, schedule="constant")
    return [
        Trainee(
            plain_design(examples, options, solver, like),
            Split(examples.rows, None),
            options,
            (examples.seed, position),
            like.weights if like else None,
        )
        for position, like in enumerate(model.members if model else [None])
    ]
