"""Choose the candidates of solver="auto": python -m benchmarks.fit_portfolio DATA CACHE [--write]

Every candidate in candidates.json trains on splits of the 22 tables and the arena's that the
benchmarks do not report. For each kind of table, candidates are added one at a time for the lowest
test error of their blend. To judge that, each table is also scored with a list chosen without it.
"""

import argparse
import hashlib
import json
from importlib import resources
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks import arena, tables
from benchmarks.timing import print_table
from talweg.auto.blending import choose_shares
from talweg.auto.budget import first_run
from talweg.auto.portfolio import CLEAN, PILOTS, SELECTING, SMALL, STAND_INS, Candidate
from talweg.data.examples import join
from talweg.learners.checkpoints import stop_together
from talweg.learners.encoding import Encoder
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.losses.judge import Judge
from talweg.model.model import blend
from talweg.training.reading import read_examples

POOL = json.loads(Path(__file__).with_name("candidates.json").read_text())
SPECIALISTS = (*PILOTS, SELECTING)  # They run beside every list.
MOST_ROWS = 16_000
LENGTH, LATE, GROWTH = 8, 0.85, 3.0


def sources(data):
    for name in pd.read_csv(data / "peers.csv", index_col=0).index:
        yield (
            name,
            1,
            name in tables.CLASSIFICATION,
            lambda name=name: tables.split(*tables.read(data, name), 1),
        )
    for name, task in arena.tasks(data).items():
        for split in (1, 2):
            yield name, split, task != "regression", lambda n=name, s=split: arena.read(data, n, s)


class Table:
    """One split of a table, with each candidate's held-out and test predictions."""

    def __init__(self, cache, name, split, classify, read):
        X, y, X_test, y_test = read()
        kept = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        self.options = Options("classification" if classify else "regression", n_jobs=1)
        examples = read_examples(X.iloc[kept], y[kept], self.options, 0)
        self.name, self.examples, self.encoder = name, examples, Encoder(examples)
        self.test = np.ascontiguousarray(examples.schema.matrix(X_test), float)
        self.actual = np.searchsorted(examples.schema.classes, y_test) if classify else y_test
        self.splits = [examples.split(k, 0.2) for k in range(3 if examples.n_rows <= SMALL else 1)]
        self.held = join([split.scored for split in self.splits])
        self.judge, self.results, self._errors = (
            Judge.of(self.options.loss_function, examples),
            {},
            {},
        )
        for label, row in POOL.items():
            path = (
                cache
                / f"{name}-{split}-{hashlib.sha256(json.dumps(row).encode()).hexdigest()[:12]}"
            )
            if not path.exists():
                joblib.dump(self._train(Candidate(**row)), path)
            if (result := joblib.load(path)) is not None:
                self.results[label] = result
        scores = self.judge.scores(
            np.array([r[0] for r in self.results.values()]), self.held.targets
        )
        explained = 1 - scores.sum(axis=2).mean(axis=1).min() / self.judge.blind_score
        self.kind = (
            "small" if examples.n_rows <= SMALL else "large",
            "clean" if explained > CLEAN else "noisy",
        )
        alone = np.array([self.log_error((label,), ()) for label in self.results])
        self.best, self.spread = alone.min(), np.median(alone) - alone.min() + 0.005
        del self.examples, self.encoder, self.splits, self.test

    def _train(self, candidate):
        n_rows, head = self.examples.n_rows, self.options.loss_function.head(self.examples)
        learner = candidate.build(self.options, self.encoder, head)
        work = candidate.work * first_run(n_rows)
        if learner.cost(n_rows) > 3 * work:
            return None
        for factor in (1, GROWTH):
            jobs = [
                Job(learner, s, (0, k), factor * work, None, 1, self.judge)
                for k, s in enumerate(self.splits)
            ]
            folds = stop_together([learner.fit(job, None) for job in jobs], self.splits)
            if folds[0].useful_part < LATE or "hidden" not in candidate.settings:
                break
        test = np.mean([blend(trained.members, self.test)[0] for trained in folds], axis=0)
        return np.concatenate([trained.predicted for trained in folds]), test

    def log_error(self, labels, always=SPECIALISTS):
        labels = tuple(sorted({*labels, *always} & self.results.keys()))
        if labels not in self._errors:
            held, test = (np.array([self.results[label][k] for label in labels]) for k in (0, 1))
            predicted = np.tensordot(choose_shares(self.judge, self.held, held), test, 1)
            self._errors[labels] = np.log(arena.error(predicted, self.actual))
        return self._errors[labels]

    def regret(self, labels):
        """In units of the candidates' scatter, so that every table counts alike."""
        return np.clip((self.log_error(labels) - self.best) / self.spread, -2, 2)


def choose(group, length):
    chosen = []
    while len(chosen) < length:
        others = [label for label in POOL if label not in (*chosen, *SPECIALISTS)]
        chosen.append(min(others, key=lambda new: sum(t.regret([*chosen, new]) for t in group)))
    return chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for the candidates' predictions")
    parser.add_argument("--write", action="store_true", help="replace the package's portfolio")
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    jobs = (joblib.delayed(Table)(arguments.cache, *source) for source in sources(arguments.data))
    every, lists, rows = joblib.Parallel(-1, prefer="threads")(jobs), {}, []
    for kind in sorted({table.kind for table in every}):
        group = [table for table in every if table.kind == kind]
        lists[" ".join(kind)] = chosen = choose(group, LENGTH)
        apart = {
            name: choose([t for t in group if t.name != name], 4)
            for name in {t.name for t in group}
        }
        seen, unseen = (
            np.mean([t.log_error(apart[t.name] if out else chosen[:4]) - t.best for t in group])
            for out in (False, True)
        )
        rows.append(
            (
                " ".join(kind),
                len(apart),
                ", ".join(chosen),
                f"{np.exp(seen):.3f}",
                f"{np.exp(unseen):.3f}",
            )
        )
    print("The blend of the first four, over each table's best single candidate:")
    print_table(["kind", "tables", "candidates", "chosen with the table", "without it"], rows)
    if arguments.write:
        used = {*SPECIALISTS, *STAND_INS, *(label for labels in lists.values() for label in labels)}
        parts = {"candidates": {k: row for k, row in POOL.items() if k in used}, "lists": lists}
        lines = (
            f'"{key}": {{\n'
            + ",\n".join(f'  "{k}": {json.dumps(v)}' for k, v in part.items())
            + "\n}"
            for key, part in parts.items()
        )
        Path(str(resources.files("talweg.auto") / "portfolio.json")).write_text(
            "{" + ", ".join(lines) + "}\n"
        )


if __name__ == "__main__":
    main()
