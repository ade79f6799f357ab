"""Running scikit-learn's own checks on private estimators."""

import numpy as np

import privopt as po

WORDING = "It is refused, in other words than scikit-learn's."
DEPARTURES = {
    "check_estimators_empty_data_messages": "An error would reveal that the data is empty.",
    "check_dtype_object": "A cell that holds no number drops its row, without an error.",
    "check_parameters_default_constructible": "The default of person must differ from None.",
    "check_complex_data": WORDING,
    "check_fit2d_predict1d": WORDING,
    "check_n_features_in_after_fitting": WORDING,
    "check_estimator_sparse_tag": WORDING,
    "check_estimator_sparse_array": WORDING,
    "check_estimator_sparse_matrix": WORDING,
    "check_fit1d": "A flat array is one column.",
}


class AnyWidth:
    """The checks choose their own numbers of columns, and expect a second fit to match."""

    def fit(self, X, y=None, person=None):
        given = self.domain
        width = np.shape(X if hasattr(X, "shape") else np.asarray(X))[1:] or 1
        self.domain = po.Box(np.full(width, -200), 200)
        try:
            with po.testing.seeded_noise(0):
                return super().fit(X)
        finally:
            self.domain = given

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.non_deterministic = False
        return tags
