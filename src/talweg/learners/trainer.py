"""Running jobs: on threads, or on the backend of an enclosing `joblib.parallel_config`."""

import threading
from collections.abc import Sequence

import numpy as np

from talweg.compiled.threads import parallel_map
from talweg.learners.backends import fit_on_backend, has_process_backend
from talweg.learners.learner import Job, Step, Trained, Unfinished, Watch
from talweg.network.rows import LocalRows

SMALL_STEP = 1e6  # multiply-adds: below this the interpreter's share is most of a step


class Trainer:
    """`finished` keeps every result, also of a job that Ctrl-C has cut short."""

    def __init__(self, n_jobs: int | None, watch: Watch | None = None) -> None:
        self.n_jobs, self.watch = n_jobs, watch
        self.span = 0.0, 1.0  # the part of all work that its jobs stand for
        self.was_stopped, self._turn = False, threading.Lock()
        self.finished: list[tuple[Job, Trained]] = []

    def run(self, jobs: Sequence[Job], part: tuple[float, float] = (0.0, 1.0)) -> list[Trained]:
        """`part` is where these jobs begin and end within the span."""
        jobs = [job._replace(n_jobs=self.n_jobs) for job in jobs]
        results: dict[int, Trained] = {}
        done, watch = [0.0] * len(jobs), self.watch

        def report(position: int, step: Step) -> None:
            done[position] = step.done
            if watch is not None:
                share = np.interp(np.interp(sum(done), (0, len(done)), part), (0, 1), self.span)
                self._tell(watch, step._replace(done=float(share)))

        def fit(position: int) -> None:
            job = jobs[position]
            try:
                results[position] = job.learner.fit(
                    job, watch and (lambda step: report(position, step))
                )
            except Unfinished as interruption:
                results[position] = interruption.trained
                raise
            done[position] = 1.0

        local = all(isinstance(job.split.train, LocalRows) for job in jobs)
        try:
            if len(jobs) > 1 and local and has_process_backend():
                for position, trained in enumerate(fit_on_backend(jobs, self.n_jobs)):
                    results[position], history = trained, trained.history
                    report(position, Step(1.0, len(history.value) - 1, history.value[-1], None))
            else:
                parallel_map(
                    fit, range(len(jobs)), self.n_jobs if any(map(_needs_a_thread, jobs)) else 1
                )
        finally:
            self.finished += [(jobs[position], results[position]) for position in sorted(results)]
        return [results[position] for position in range(len(jobs))]

    def _tell(self, watch: Watch, step: Step) -> None:
        """Threads take turns. StopIteration from the watcher ends every job, as Ctrl-C does."""
        with self._turn:
            try:
                if not self.was_stopped:
                    return watch(step)
            except StopIteration:
                self.was_stopped = True
        raise KeyboardInterrupt


def _needs_a_thread(job: Job) -> bool:
    """Threads that mostly run Python only wait for each other."""
    return max(job.work, job.learner.cost(job.split.n_training_rows)) > SMALL_STEP
