"""The fit that a race ends in."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.auto.blending import blend_fairly, choose_shares
from talweg.auto.calibration import narrow
from talweg.auto.noise_model import learn_spread
from talweg.auto.race import Entry, Race
from talweg.learners.encoding import Encoder
from talweg.learners.trainee import Trainee
from talweg.model.model import blend
from talweg.training.metrics import Scored, headline_error
from talweg.training.result import Fit, assemble, in_words

NOISE_WORK = 0.03  # of the budget, for learning where errors are larger
REFIT_WEIGHT = 2.0  # against a network of the same design that saw only some of the rows


def weigh(race: Race, entries: list[Entry]) -> dict[Entry, float]:
    """The entries that earn a share in the blend, largest first."""
    shares = choose_shares(race.errors(entries))
    return {entries[i]: float(shares[i]) for i in np.argsort(-shares, kind="stable") if shares[i]}


def conclude(race: Race, finalists: list[Entry], encoder: Encoder, interrupted: bool) -> Fit:
    shares, trainees, members = weigh(race, finalists), [], []
    for entry, share in shares.items():
        weights = [1.0] * len(entry.trainees) + [REFIT_WEIGHT] * len(entry.refits)
        for trainee, weight in zip(entry.trainees + entry.refits, weights, strict=True):
            trainees.append(trainee)
            members.append(replace(trainee.member(), share=share * weight / sum(weights)))
    rows, predicted = race.predictions(finalists)
    held_out, spread = Scored(rows, blend_fairly(predicted, race.errors(finalists))), None
    if not race.options.classify:
        disagreement = blend(members, rows.table, with_variance=True)[1]
        work = 0.0 if interrupted else NOISE_WORK * race.budget
        spread = learn_spread(encoder, race.options, held_out, disagreement, work)
        share = min(1.0, len(rows.index) / race.examples.n_rows)
        spread = narrow(spread, held_out, disagreement, share)
    candidates = _describe(race, shares)
    return assemble(
        race.examples,
        trainees,
        members,
        held_out,
        spread,
        candidates=candidates,
        explanation=_explain(candidates, len(members), len(rows.index)),
        scores=[trainee.score for trainee in next(iter(shares)).trainees],
        stop="Interrupted." if interrupted else _why_it_ended(race, trainees[0]),
    )


def _describe(race: Race, shares: dict[Entry, float]) -> list[dict[str, Any]]:
    """Errors are on the folds that all entries ran, so that they compare."""
    entries = list(dict.fromkeys([*shares, *race.entries]))
    rows, predictions = race.predictions(entries)
    return [
        entry.design.describe()
        | {
            "networks": len(entry.trainees) + len(entry.refits) if entry in shares else 0,
            "share": shares.get(entry, 0.0),
            "error": headline_error(Scored(rows, predicted), race.options.classify),
        }
        for entry, predicted in zip(entries, predictions, strict=True)
    ]


def _why_it_ended(race: Race, leader: Trainee) -> str:
    return (
        f"The work of effort '{race.options.effort}' is done. The leading network keeps its "
        f"weights from iteration {leader.kept_iteration} of at most {leader.run.max_iter}."
    )


def _explain(candidates: list[dict[str, Any]], n_networks: int, n_rows: int) -> str:
    leader, kept = candidates[0], sum(candidate["share"] > 0 for candidate in candidates)
    return (
        f"A committee of {n_networks} from {kept} of the {len(candidates)} designs tried, blended "
        f"for the lowest error on {n_rows:,} held-out rows. The largest share, "
        f"{leader['share']:.0%}, goes to {in_words(leader)}."
    )
