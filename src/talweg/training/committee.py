"""The fit that a race ends in."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.training.blending import choose_shares
from talweg.training.calibration import fit_spread
from talweg.training.metrics import Scored, headline_error
from talweg.training.race import Entry, Race
from talweg.training.result import Fit, assemble, in_words

REFIT_WEIGHT = 2.0  # against a network of the same design that saw only some of the rows


def weigh(race: Race, entries: list[Entry]) -> dict[Entry, float]:
    """The entries that earn a share in the blend, largest first."""
    shares = choose_shares(race.errors(entries))
    return {entries[i]: float(shares[i]) for i in np.argsort(-shares, kind="stable") if shares[i]}


def conclude(race: Race, shares: dict[Entry, float], noise_work: float) -> Fit:
    """`noise_work` is spent on learning where errors are larger."""
    n_folds = min(len(entry.predicted) for entry in shares)
    predicted = np.array([np.concatenate(entry.predicted[:n_folds]) for entry in shares])
    mean = np.average(predicted, axis=0, weights=list(shares.values()))
    held_out, spread = Scored(race.rows(n_folds), mean), None
    if not race.options.classify:
        disagreement = np.average((predicted - mean) ** 2, axis=0, weights=list(shares.values()))
        spread = fit_spread(race.examples, race.options, held_out, disagreement, noise_work)
    trainees, members = [], []
    for entry, share in shares.items():
        weights = [1.0] * len(entry.trainees) + [REFIT_WEIGHT] * len(entry.refits)
        for trainee, weight in zip(entry.trainees + entry.refits, weights, strict=True):
            trainees.append(trainee)
            members.append(replace(trainee.member(), share=share * weight / sum(weights)))
    losers = [entry for entry in race.entries if entry not in shares]
    candidates = [_describe(race, entry, shares.get(entry, 0.0)) for entry in [*shares, *losers]]
    return assemble(
        race.examples,
        trainees,
        members,
        held_out,
        spread,
        candidates=candidates,
        explanation=_explain(candidates, len(members), len(mean)),
        scores=[trainee.score for trainee in next(iter(shares)).trainees],
    )


def _describe(race: Race, entry: Entry, share: float) -> dict[str, Any]:
    """The error is on the folds that all entries ran, so that it compares."""
    n_folds = min(len(other.predicted) for other in race.entries)
    scored = Scored(race.rows(n_folds), np.concatenate(entry.predicted[:n_folds]))
    return entry.design.describe() | {
        "networks": len(entry.trainees) + len(entry.refits) if share else 0,
        "share": share,
        "error": headline_error(scored, race.options.classify),
    }


def _explain(candidates: list[dict[str, Any]], n_networks: int, n_rows: int) -> str:
    leader, kept = candidates[0], sum(candidate["share"] > 0 for candidate in candidates)
    return (
        f"A committee of {n_networks} from {kept} of the {len(candidates)} designs tried, blended "
        f"for the lowest error on {n_rows:,} held-out rows. The largest share, "
        f"{leader['share']:.0%}, goes to {in_words(leader)}."
    )
