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


class PCA(PrivateTransformer):
    """The directions in which people vary most. Other arguments are as for `coreset`.

    n_components: how many to keep, a share of the variance between 0 and 1, or None for all.
        Each choice costs the same.
    whiten: whether `transform` scales each component to a variance of 1.
    domain: a public Box or Ball.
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
        """(n, k) coordinates along the components; NaN for a bad row. As sensitive as X itself."""
        rows, usable = self._read(X)
        rows -= self.mean_
        return np.where(usable[:, None], rows @ self.components_.T / self._scales(), np.nan)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """(n, d) points with these (n, k) coordinates."""
        check_is_fitted(self)
        coordinates = np.asarray(X, np.float64)
        if coordinates.shape[-1:] != (self.n_components_,):
            raise InputError(f"X must have {self.n_components_} columns, as transform gives.")
        return coordinates * self._scales() @ self.components_ + self.mean_

    def get_covariance(self) -> Floats:
        """(d, d), with `noise_variance_` in each direction that was not kept."""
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
