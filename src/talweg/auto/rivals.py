"""The fit that a small table ends in: waves, blended with a rival if that lowers the error."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from talweg.auto.blending import blend_fairly, choose_shares
from talweg.auto.doubt import calibrate_with_doubt
from talweg.auto.noise_model import learn_noise
from talweg.auto.result import Fit, assemble
from talweg.data.examples import Split, held_out_rows
from talweg.learners.encoding import Encoder
from talweg.learners.learner import Trained
from talweg.learners.options import Options
from talweg.learners.waves import Solved
from talweg.losses.judge import Judge
from talweg.losses.loss import Scored
from talweg.model.member import Member
from talweg.model.summary import Contestant, Summary, in_words
from talweg.optimize.objective import Matrix

NOISE_ROWS = 200  # held-out rows, from which the noise is learned even where waves win outright
NOISE_WORK = 4e9


class Rival(NamedTuple):
    """Members and designs whose shares add up to 1, and predictions for the held-out rows."""

    members: list[Member]
    predicted: Matrix
    designs: list[Contestant]
    leader: Trained

    @classmethod
    def of_design(cls, leader: Trained, members: list[Member], predicted: Matrix) -> "Rival":
        design: Contestant = {
            **leader.description,
            "networks": len(members),
            "share": 1.0,
            "error": None,
        }
        return cls(members, predicted, [design], leader)

    @classmethod
    def of_fit(cls, fit: Fit) -> "Rival":
        assert fit.held_out is not None
        model = fit.model
        return cls(model.members, fit.held_out.predicted, model.summary["candidates"], fit.leader)


def conclude_with_waves(
    encoder: Encoder,
    options: Options,
    splits: list[Split],
    waves: tuple[Solved, Solved],
    rival: Rival | None,
    interrupted: bool,
) -> Fit:
    """`waves` are those that predict the held-out rows, and those for the model; often the same."""
    (tested, final), examples, loss = waves, encoder.examples, options.loss_function
    rows, judge = held_out_rows(splits), Judge.of(loss, examples)
    by_waves, doubts = tested.unseen(rows)
    rivals = [Rival.of_design(final, final.members, by_waves), *filter(None, [rival])]
    predicted = np.array([each.predicted for each in rivals])
    shares = choose_shares(judge, rows, predicted).tolist()
    held_out = Scored(rows, blend_fairly(judge, rows, predicted) if rival else by_waves)
    ranked = sorted(zip(rivals, shares, strict=True), key=lambda pair: -pair[1])
    members = [replace(m, share=share * m.share) for r, share in ranked if share for m in r.members]

    spread = None
    if (bars := final.error_bars) is not None:
        if shares[0] < 1 or len(by_waves) >= NOISE_ROWS:
            noise = learn_noise(encoder, options, held_out, 0 if interrupted else NOISE_WORK)
        else:
            noise = bars.noise, bars.noise.predict(np.hstack([rows.table, by_waves]))
        spread = calibrate_with_doubt(examples, members, held_out, noise, bars, by_waves, doubts)

    candidates: list[Contestant] = []
    for each, share in ranked:
        error = loss.error(Scored(rows, each.predicted))
        for design in (design.copy() for design in each.designs):
            design["share"] *= share
            design["networks"] *= share > 0
            if design["error"] is None:
                design.update({"error": error, "error_on_all": error, "error_rows": len(by_waves)})
            candidates.append(design)
    leader = ranked[0][0].leader
    summary = Summary(
        candidates=candidates,
        explanation=_explain(candidates, len(members), len(by_waves), shares[0] == 1),
        scores=[leader.score],
        stop="Interrupted." if interrupted else leader.stop,
    )
    return assemble(examples, loss, members, leader, splits, held_out, spread, summary)


def _explain(
    candidates: list[Contestant], n_networks: int, n_rows: int, is_waves_alone: bool
) -> str:
    leader = max(candidates, key=lambda design: design["share"])
    if is_waves_alone:
        return f"A small table, learned from all its rows by {in_words(leader)}."
    return (
        f"A committee of {n_networks}, blended for the lowest error on {n_rows:,} held-out rows. "
        f"The largest share, {leader['share']:.0%}, goes to {in_words(leader)}."
    )
