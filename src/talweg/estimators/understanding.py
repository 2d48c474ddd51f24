"""The estimators' methods for understanding a fitted model."""

import os
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator

from talweg.cluster import is_distributed
from talweg.learners.options import Options
from talweg.model.model import Model
from talweg.optimize.objective import Matrix
from talweg.report import sensitivity
from talweg.report.held_out import HeldOut


class Understanding(BaseEstimator):
    _held_out_rows: HeldOut | None
    _flat_target: bool

    if TYPE_CHECKING:

        def _fitted(self) -> Model: ...
        def _options(self) -> Options: ...

    def report(
        self, path: str | os.PathLike[str], X: Any, y: Any, sample_weight: Any = None
    ) -> dict[str, Any]:
        """Write one HTML page to judge the model by, and return its figures.

        Given the rows of `fit`, it shows their held-out predictions. Other rows are a test set.
        """
        from talweg.report.basis import basis_of_rows
        from talweg.report.findings import judge
        from talweg.report.page import write_report

        model, known = self._fitted(), map(vars(self).get, ("_held_out_rows", "_marks"))
        findings = judge(model, basis_of_rows(model, X, y, self._options(), sample_weight, *known))
        write_report(findings, path)
        return findings

    def importance(self, X: Any) -> NDArray[Any]:
        """The share of the predictions' variance, over these rows, that each column has a part in.

        For independent columns it is the total Sobol index. The shape is (columns,), or for several
        targets (targets, columns).
        """
        model = self._fitted()
        by_output, overall = sensitivity.importance(model, self._probed_rows(X))
        return overall if len(model.schema.targets) == 1 else by_output

    def response_curve(self, X: Any, column: str | int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Values of one column, and the mean prediction for these rows when it is set to each.

        A classifier gives the mean probability of each class.
        """
        model = self._fitted()
        position = sensitivity.find_column(model, column)
        values, means, _ = sensitivity.response(model, self._probed_rows(X), position)
        return values, self._like_predictions(means)

    @property
    def held_out_predictions_(self) -> NDArray[Any] | None:
        """For each row of `fit`, or of `X_val`, the prediction of networks that never saw it.

        A classifier has probabilities. A row that was not held out has NaN. It is None if none was.
        """
        self._fitted()
        if not hasattr(self, "_held_out_rows"):
            raise AttributeError(
                "A model file holds no training rows, so only the estimator that was fitted has "
                "held_out_predictions_."
            )
        return self._held_out_rows and self._like_predictions(self._held_out_rows.by_row())

    def _like_predictions(self, values: Matrix) -> NDArray[Any]:
        return values[:, 0] if self._flat_target and values.shape[1] == 1 else values

    def _probed_rows(self, X: Any) -> Matrix:
        if is_distributed(X):
            raise ValueError("X must be in memory here. Pass a sample, such as X.head(10_000).")
        return sensitivity.shuffled(self._fitted().schema.matrix(X))

    @property
    def _repr_html_(self) -> Any:
        diagram = super()._repr_html_  # This raises AttributeError if the user asked for text.
        return self._html_summary if hasattr(self, "model_") else diagram

    def _repr_mimebundle_(self, **settings: Any) -> Any:
        if hasattr(self, "model_") and get_config()["display"] == "diagram":
            return {"text/plain": repr(self), "text/html": self._html_summary()}
        return super()._repr_mimebundle_(**settings)

    def _html_summary(self) -> str:
        from talweg.report.notebook import model_summary

        return model_summary(self._fitted(), repr(self))
