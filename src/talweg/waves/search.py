"""Choosing among the forms of a table, and each one's settings, by the evidence."""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np

from talweg.optimize.multivariate import minimize
from talweg.optimize.objective import Indices, Vector
from talweg.waves.evidence import Evidence
from talweg.waves.kernel import Kernel, Sample

# Every form is first tried with so many rows and iterations.
FIRST_ROWS, FIRST_ITERATIONS = 100, 10
FULL_ROWS, LAST_ITERATIONS = 160, 80  # with more rows, the last search has fewer iterations
TOLERANCE = 3e-3
REACH, FARTHEST = (
    7.0,
    30.0,
)  # the bounds of a setting: in standard deviations of its prior, and at most
# A form is searched on if its log evidence trails by less than this plus a tenth a row.
CLOSE = 6.0
TEMPERATURE = 1.5  # the evidence at its peak overstates the differences between forms
LEAST_SHARE = 0.1
# Of the targets' variance. Where the plainest form is exact, its extrapolation is the safest.
EXACT, NEARLY_EXACT = 1e-12, 1e-6
DENSE_ROWS = 12  # for each input
POOR = 0.3  # If more than this share of the variance is left, it may be a signal with short waves.
POOLED_VARIETY, POOLED_NOISE = 0.2, 8.0  # that search starts from much noise
ROUGHNESS = 2.5
ROUGH_MARGIN = 3.0  # short lengths can mimic noise, so they must be clearly likelier


class Form:
    """One way to put a table to the kernel, and the best settings found for it so far.

    `stretch` is, for each row, the logarithm of the volume of the user's targets that a unit of
    the sample's targets stands for. It makes the evidence of different forms comparable.
    `handicap` is minus the logarithm of the form's prior.
    """

    def __init__(self, sample: Sample, stretch: Vector, handicap: float = 0.0) -> None:
        self.sample, self.stretch, self.handicap = sample, stretch, handicap
        self.kernel = Kernel(sample)
        self.x, self.value = self.kernel.start(), np.inf
        self.rows = np.arange(min(len(stretch), FIRST_ROWS))  # `value` is measured on these rows.

    def evidence(self) -> Evidence:
        return Evidence(self.kernel, self.sample.take(self.rows))

    def search(self, rows: Indices, max_iter: int, start: Vector | None = None) -> float:
        evidence = Evidence(self.kernel, self.sample.take(rows))
        units = np.sqrt(self.kernel.prior_stds)  # In these units the objective curves more evenly.

        def objective(u: Vector) -> tuple[float, Vector]:
            value, gradient = evidence(u * units)
            return value, gradient * units

        reach = np.minimum(REACH * np.maximum(self.kernel.prior_stds, 1), FARTHEST) / units
        result = minimize(
            objective,
            (self.x if start is None else start) / units,
            jac=True,
            bounds=np.column_stack([-reach, reach]),
            max_iter=max_iter,
            tol=TOLERANCE,
        )
        value = result.fun + self.handicap + (len(rows) - 1) * self.stretch[rows].mean()
        self.x, self.value, self.rows = result.x * units, value, rows
        return value

    def pooled(self, slopes_too: bool) -> "Form":
        """The same form with a kernel in which the columns differ little."""
        form = copy(self)
        form.kernel = Kernel(self.sample, POOLED_VARIETY, POOLED_VARIETY if slopes_too else 1.0)
        form.x = form.kernel.start(noise=POOLED_NOISE)
        return form

    def occam_factor(self) -> float:
        """What `value` lacks of the evidence over all settings, by Laplace's approximation."""
        evidence = self.evidence()
        return float(np.log1p(evidence.information(evidence.factorize(self.x))).sum() / 2)

    def unexplained(self) -> float:
        """The mean squared leave-one-out error on the rows last searched."""
        precision = self.evidence().factorize(self.x).precision
        errors = precision @ self.sample.targets[self.rows] / precision.diagonal()[:, None]
        return float(np.mean(errors**2))


def choose_forms(
    forms: Sequence[Form], order: Indices, report: Callable[[float, Form], None]
) -> list[tuple[Form, float]]:
    """The likeliest forms with their shares, largest first. The plainest form must come first.

    The search sees the rows in `order`, and at first only some of them. `report` gets the share of
    the work that is done, and the leading form.
    """
    some = order[:FIRST_ROWS]
    for done, form in enumerate(forms, 1):
        form.search(some, FIRST_ITERATIONS)
        report(0.3 * done / len(forms), min(forms, key=_value))
    ranked = sorted(forms, key=_value)
    close = [form for form in ranked if form.value < ranked[0].value + CLOSE + 0.1 * len(some)]
    close = close[: 3 if len(order) <= FULL_ROWS else 2]
    if forms[0] not in close and forms[0].unexplained() < NEARLY_EXACT:
        close.append(forms[0])
    max_iter = round(LAST_ITERATIONS * min(1, FULL_ROWS / len(order)))
    for done, form in enumerate(close, 1):
        form.search(order, max_iter)
        report(0.3 + 0.6 * done / len(close), min(close[:done], key=_value))
    if len(order) >= DENSE_ROWS * len(forms[0].kernel.columns):
        # From the usual start, the rough parts hold on to exact data that are very smooth.
        smooth, to_beat = copy(forms[0]), min(map(_value, close))
        smooth.search(order, FIRST_ITERATIONS // 2, smooth.kernel.smooth_start())
        if smooth.value < to_beat + len(order) and smooth.search(order, max_iter) < to_beat:
            forms[0].x, forms[0].value, forms[0].rows = smooth.x, smooth.value, order
            close = list(dict.fromkeys([forms[0], *close]))
    if forms[0] in close and forms[0].unexplained() < EXACT:
        return [(forms[0], 1.0)]
    best = min(close, key=_value)
    if best.unexplained() > POOR:
        x, value = best.x, best.value
        if best.search(order, max_iter, best.kernel.start(ROUGHNESS)) > value - ROUGH_MARGIN:
            best.x, best.value = x, value
    # Many settings can fit noise, so the best form must also beat itself with fewer.
    for slopes_too in (False, True):
        close.append(best.pooled(slopes_too))
        close[-1].search(order, max_iter // 2)
        if close[-1].unexplained() < POOR / 2:
            break
    return _share_out(close, forms[0])


def _share_out(forms: list[Form], plainest: Form) -> list[tuple[Form, float]]:
    for form in forms:
        form.value += form.occam_factor()
    forms = sorted(forms, key=_value)
    if forms[0].sample is plainest.sample:  # logarithms would only spoil its extrapolation
        forms = [form for form in forms if form.sample is plainest.sample]
    shares = np.exp([(forms[0].value - form.value) / TEMPERATURE for form in forms])
    shares = shares[shares >= LEAST_SHARE * shares.sum()]
    return list(zip(forms, (shares / shares.sum()).tolist(), strict=False))


def _value(form: Form) -> float:
    return form.value
