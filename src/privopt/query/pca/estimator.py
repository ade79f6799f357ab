"""Private principal component analysis by scikit-learn's conventions."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.extmath import svd_flip
from sklearn.utils.validation import check_is_fitted

from privopt.data.domains import Ball, Box, Domain
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.data.schema import check_domain
from privopt.docstrings import documented
from privopt.errors import InputError, check_count
from privopt.estimation.scikit_learn import PrivateTransformer
from privopt.measure.session import open_session
from privopt.measure.statements import describe
from privopt.numerics.arrays import Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter
from privopt.privacy.storage import FilePath
from privopt.query.pca.spectrum import measure_spectrum

# With this share of the people beyond twice the radius, the statement warns of the clipping.
NOTABLY_CLIPPED = 0.01


@documented()
class PCA(PrivateTransformer):
    """Private principal component analysis, as a scikit-learn transformer.

    Each `fit` spends the whole budget, and the fitted values can be published. Columns are centred
    but not scaled. Scale them by public figures, because a fitted ``StandardScaler`` leaks. See
    the :doc:`guide </guides/pca>` and the :doc:`method </methods/pca>`.

    Parameters
    ----------
    n_components : int, float or None, default None
        How many components to keep, or the share of the variance to keep, between 0 and 1. None
        keeps all. Every choice costs the same.
    domain : Box or Ball
        Where the rows may lie, in up to 4,096 dimensions. It is public, and may be loose.
    {budget}
    {columns}
    person : str or None
        The column that identifies a person, or None if each row is a different person. A frame or
        file has no default. To give an array of identifiers, pass it to `fit`.
    {identifiers}
    whiten : bool, default False
        Whether `transform` scales each component to a variance of 1.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        The directions in which people vary most, largest first.
    explained_variance_ : ndarray of shape (k,)
        The variance along each component, of the rows after clipping to `radius_`.
    explained_variance_ratio_ : ndarray of shape (k,)
        Each component's share of the total variance.
    singular_values_ : ndarray of shape (k,)
        The singular values of the centred and clipped rows.
    mean_ : ndarray of shape (d,)
        The noisy mean.
    noise_variance_ : float
        The mean variance in the directions that were not kept. This is not the privacy noise.
    n_components_ : int
        The number of components kept, k.
    radius_ : float
        Rows farther than this from the mean were moved in to this distance.
    n_features_in_ : int
        The number of columns that were read.
    feature_names_in_ : ndarray of str
        Their names, if the data was a frame.
    statement_ : Statement
        The guarantee and the radius. It warns if some components do not stand out from the noise,
        or if over 1% of the people are clearly beyond twice the radius.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20_000, 3)) * [5, 2, 1]
    >>> pca = po.PCA(2, domain=po.Ball([0, 0, 0], 50), epsilon=1, delta=1e-6).fit(X)
    >>> np.sqrt(pca.explained_variance_).round().tolist()
    [5.0, 2.0]
    >>> pca.inverse_transform(pca.transform(X)).shape, pca.get_covariance().shape
    ((20000, 3), (3, 3))
    >>> pca.get_feature_names_out().tolist()
    ['pca0', 'pca1']
    """

    n_components: int | float | None
    whiten: bool

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        domain: Domain | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        ledger: Ledger | FilePath | None = None,
        share: float | None = None,
        columns: Collection[str] | None = None,
        person: str | Unstated | None = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
        whiten: bool = False,
    ) -> None:
        self._keep(locals())

    def transform(self, X: Any) -> Floats:
        """Project rows onto the components. The result is as sensitive as the rows themselves.

        Parameters
        ----------
        X : path, data frame or array of shape (n, d)
            The rows.

        Returns
        -------
        ndarray of shape (n, k)
            Each row's coordinates along the components, or NaN for an unusable row.
        """
        rows, usable = self._read(X)
        rows -= self.mean_
        return np.where(usable[:, None], rows @ self.components_.T / self._scales(), np.nan)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Turn coordinates along the components back into rows.

        Parameters
        ----------
        X : array-like of shape (n, k)
            Coordinates, as `transform` gives them.

        Returns
        -------
        ndarray of shape (n, d)
            The points that have those coordinates.
        """
        check_is_fitted(self)
        coordinates = np.asarray(X, np.float64)
        if coordinates.shape[-1:] != (self.n_components_,):
            raise InputError(f"X must have {self.n_components_} columns, as transform gives.")
        return coordinates * self._scales() @ self.components_ + self.mean_

    def get_covariance(self) -> Floats:
        """Estimate the covariance of the columns, at no further cost.

        Returns
        -------
        ndarray of shape (d, d)
            The covariance, with `noise_variance_` in each direction that was not kept.
        """
        check_is_fitted(self)
        kept = self.components_.T * (self.explained_variance_ - self.noise_variance_)
        covariance = kept @ self.components_ + self.noise_variance_ * np.eye(len(kept))
        # Noise can give a narrow column more variance than its bounds allow.
        reaches = self._domain.half_widths / self._domain.scale
        shrink = np.minimum(reaches / np.sqrt(covariance.diagonal()), 1)
        return covariance * np.outer(shrink, shrink)

    def _scales(self) -> Floats | float:
        return np.sqrt(self.explained_variance_) if self.whiten else 1.0

    def _purpose(self) -> str:
        if not isinstance(self.domain, Box | Ball):
            raise InputError(
                "Set domain to public bounds that were not read off the data: "
                "Box(lower, upper) or Ball(center, radius)."
            )
        if not isinstance(self.whiten, bool | np.bool_):
            raise InputError("whiten must be True or False.")
        wanted = self.n_components
        if wanted is not None and not (isinstance(wanted, float | np.floating) and 0 < wanted < 1):
            check_count("n_components, unless a share below 1,", wanted, self.domain.dimension)
        return "PCA"

    def _spend(self, X: Any, owners: Owners, meter: Meter) -> int:
        domain = check_domain(self.domain)
        with open_session(X, domain, self.columns, owners, meter) as session:
            spectrum = measure_spectrum(session)
        variances = spectrum.variances / domain.scale**2
        ratios = spectrum.variances / spectrum.variances.sum()
        wanted = self.n_components or len(ratios)
        k = int(wanted if wanted >= 1 else 1 + (np.cumsum(ratios[:-1]) <= wanted).sum())
        self.components_ = svd_flip(None, spectrum.axes[:k].copy(), u_based_decision=False)[1]
        self.explained_variance_, self.explained_variance_ratio_ = variances[:k], ratios[:k]
        self.singular_values_ = np.sqrt(variances[:k] * spectrum.people)
        self.noise_variance_ = float(variances[k:].mean()) if k < len(ratios) else 0.0
        self.mean_ = domain.nearest_inside(domain.from_unit(spectrum.mean[None]))[0]
        findings = session.probe.unjudged().findings
        if spectrum.clear < k:
            findings += (
                f"Only {spectrum.clear} of the {k} components stand out from the noise. More "
                "people, fewer columns or a larger budget would show more"
                + (", and so would giving delta." if meter.budget.pure else "."),
            )
        if spectrum.clipped > NOTABLY_CLIPPED:
            findings += (
                f"About {spectrum.clipped:.0%} of the people were clipped to half their distance "
                "or less, so the variances are too low. More people or a larger budget would help.",
            )
        self.n_components_, self.radius_ = k, spectrum.radius / float(domain.scale[0])
        clipping = (
            f"A row farther than {self.radius_:.4g} from the mean is moved in to that distance. "
            "The components and variances are those of the rows so clipped."
        )
        statement = describe(meter, domain, owners, findings)
        self.statement_ = replace(statement, rules=(*statement.rules, clipping))
        return k
