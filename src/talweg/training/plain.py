"""Training with a named solver: one plain network, the best of several starts."""

from dataclasses import replace

from talweg.auto.calibration import constant_spread
from talweg.data.examples import Examples, Split, gather
from talweg.learners.design import Design, build_architecture, target_scaling
from talweg.learners.encoding import plain_features
from talweg.learners.trainee import Trainee, train_all
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.network.architecture import Architecture
from talweg.optimize.method import Method
from talweg.training.metrics import Scored
from talweg.training.options import Options
from talweg.training.result import Fit, Interrupted, Progress, assemble, in_words

DEFAULT_ALPHA = 1e-4
HELD_OUT_SHARE = 0.1
FEWEST_TO_STOP_EARLY = 50  # rows
MOST_SCORED = 100_000  # held-out rows
MOST_WEIGHTS_FOR_LM = 600


def full_batch_solver(net: Architecture, options: Options) -> str:
    small = net.n_weights**2 * net.n_outputs <= MOST_WEIGHTS_FOR_LM**2
    return "lm" if small or options.alpha == "evidence" else "lbfgs"


def plain_design(
    examples: Examples, options: Options, solver: str | Method, like: Member | None = None
) -> Design:
    """A design from the options alone, or one that carries on with the network `like`."""
    method = options.configure(solver)
    alpha = DEFAULT_ALPHA if options.alpha is None else options.alpha
    if like is not None:
        return Design(like.architecture, like.scaling, method, options.stopping(), alpha, like.log)
    hidden = (20,) if method.name == "lm" else (100,)
    net = build_architecture(examples, options, plain_features(examples), hidden, "tanh")
    return Design(net, target_scaling(examples, options), method, options.stopping(), alpha)


def plain_split(examples: Examples, options: Options) -> Split:
    """Hold rows out, unless the user turned early stopping off or they are too few."""
    wanted = options.early_stopping
    if wanted is None:
        wanted = examples.n_rows >= FEWEST_TO_STOP_EARLY or options.validation_fraction is not None
    if not wanted and examples.validation is None:
        return Split(examples.rows, None)
    share = options.validation_fraction or min(0.2, max(HELD_OUT_SHARE, 30 / examples.n_rows))
    return examples.split(0, share)


def fit_plain(
    examples: Examples,
    options: Options,
    solver: str | Method,
    like: Member | None,
    progress: Progress | None,
) -> Fit:
    design, split = plain_design(examples, options, solver, like), plain_split(examples, options)
    starts = [like.weights if like else None, *[None] * ((options.restarts or 1) - 1)]
    trainees = [
        Trainee(design, split, options, (examples.seed, i), x) for i, x in enumerate(starts)
    ]
    try:
        train_all(trainees, options.n_jobs, progress)
    except KeyboardInterrupt:
        if not any(trainee.run.n_iter for trainee in trainees):
            raise
        raise Interrupted(best_of(examples, trainees)) from None
    return best_of(examples, trainees)


def best_of(examples: Examples, trainees: list[Trainee]) -> Fit:
    """The fit of the best of trainees that share a split."""
    best = min(trainees, key=lambda trainee: trainee.score)
    explanation = f"One network: {in_words(best.design.describe())}"
    if len(trainees) > 1:
        explanation += f", the best of {len(trainees)} starts"
    scores = [t.score for t in trainees if t.design is best.design and t.run.n_iter]
    return finish(examples, [best], [1.0], explanation + ".", scores)


def finish(
    examples: Examples,
    trainees: list[Trainee],
    shares: list[float],
    explanation: str,
    scores: list[float],
) -> Fit:
    """The fit of a committee whose members all held out the same rows, if any."""
    members = [replace(t.member(), share=share) for t, share in zip(trainees, shares, strict=True)]
    held, options, held_out, spread = trainees[0].split.held, trainees[0].options, None, None
    if held is not None:
        rows = gather(held, MOST_SCORED)
        held_out = Scored(rows, blend(members, rows.table)[0])
        spread = None if options.classify else constant_spread(held_out, options.dtype)
    candidates = [
        t.design.describe() | {"networks": 1, "share": share, "error": None}
        for t, share in zip(trainees, shares, strict=True)
    ]
    return assemble(
        examples,
        trainees,
        members,
        held_out,
        spread,
        candidates=candidates,
        explanation=explanation,
        scores=scores,
        stop=trainees[0].stop_message,
    )
