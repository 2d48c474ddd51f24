"""The fit that a race ends in."""

from talweg.auto.blending import blend_fairly
from talweg.auto.calibration import calibrate
from talweg.auto.noise_model import learn_noise
from talweg.auto.race import Entry, Race
from talweg.auto.result import Fit, assemble, to_members
from talweg.learners.encoding import Encoder
from talweg.learners.learner import Trained
from talweg.losses.loss import Scored
from talweg.model.model import blend
from talweg.model.summary import Contestant, Summary, in_words

NOISE_WORK = 0.03  # This share of the budget goes to learning where errors are larger.
REFIT_WEIGHT = 2.0  # against a network of the same design that saw only some of the rows


def conclude(race: Race, finalists: list[Entry], encoder: Encoder, interrupted: bool) -> Fit:
    shares, parts = race.weigh(finalists), list[tuple[Trained, float]]()
    for entry, share in shares.items():
        weights = [1.0] * len(entry.folds) + [REFIT_WEIGHT] * len(entry.refits)
        results = zip(entry.folds + entry.refits, weights, strict=True)
        parts += [(trained, share * weight / sum(weights)) for trained, weight in results]
    members, folds = (
        encoder.derivation.settle(to_members(parts), race.examples.rows),
        next(iter(shares)).folds,
    )
    rows, predicted = race.predictions(finalists)
    held_out, spread = Scored(rows, blend_fairly(race.judge, rows, predicted)), None
    if not race.options.classify:
        disagreement = blend(members, rows.table, with_variance=True)[1]
        work = 0.0 if interrupted else NOISE_WORK * race.budget
        noise = learn_noise(encoder, race.options, held_out, work)
        spread = calibrate(race.examples, members, held_out, noise, disagreement)
    candidates = _describe(race, shares)
    summary = Summary(
        candidates=candidates,
        explanation=_explain(candidates, len(members), len(rows.index)),
        scores=[trained.score for trained in folds],
        stop="Interrupted." if interrupted else _why_it_ended(race, folds[0]),
    )
    splits = race.splits[: len(folds)]
    return assemble(
        race.examples, race.judge.loss, members, folds[0], splits, held_out, spread, summary
    )


def _describe(race: Race, shares: dict[Entry, float]) -> list[Contestant]:
    """Errors are on the folds that all entries ran, so that they compare."""
    entries = list(dict.fromkeys([*shares, *race.entries]))
    rows, predictions = race.predictions(entries)
    most_folds = len(entries[0].folds)

    def error_on_all(entry: Entry) -> float | None:
        if len(entry.folds) != most_folds:
            return None
        every_row, (predicted,) = race.predictions([entry])
        return race.judge.loss.error(Scored(every_row, predicted))

    return [
        {
            **entry.folds[0].description,
            "networks": sum(len(t.members) for t in entry.folds + entry.refits) * (entry in shares),
            "share": shares.get(entry, 0.0),
            "error": race.judge.loss.error(Scored(rows, predicted)),
            "error_rows": len(rows.index),
            "error_on_all": error_on_all(entry),
        }
        for entry, predicted in zip(entries, predictions, strict=True)
    ]


def _why_it_ended(race: Race, leader: Trained) -> str:
    return (
        f"The work of effort '{race.options.effort}' is done. The leading network was at its best "
        f"after {leader.useful_part:.0%} of its part of that."
    )


def _explain(candidates: list[Contestant], n_networks: int, n_rows: int) -> str:
    leader, kept = candidates[0], sum(candidate["share"] > 0 for candidate in candidates)
    return (
        f"A committee of {n_networks} from {kept} of the {len(candidates)} designs tried, blended "
        f"for the lowest error on {n_rows:,} held-out rows. The largest share, "
        f"{leader['share']:.0%}, goes to {in_words(leader)}."
    )
