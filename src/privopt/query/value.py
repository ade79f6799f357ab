"""One noisy number, with the noise that it carries."""

import math
from dataclasses import dataclass
from typing import Literal

from privopt.estimate import Estimate, check_confidence, tail_deviations
from privopt.privacy.meter import Meter, Noisy
from privopt.privacy.release import Release
from privopt.privacy.statement import Statement


@dataclass(frozen=True, repr=False, eq=False)
class NoisyValue(Release):
    """`deviation` is the noise's standard deviation. `tag` is random, and tells copies apart."""

    value: float
    noise: Literal["laplace", "gaussian"]
    deviation: float
    tag: str

    KIND = "query-value"

    def __post_init__(self) -> None:
        if not (math.isfinite(self.value) and 0 < self.deviation < math.inf):
            raise ValueError("The value must be finite, and its deviation positive.")

    @classmethod
    def of(cls, origin: float, noisy: Noisy, meter: Meter, statement: Statement) -> "NoisyValue":
        """The meter's one answer, which was measured from a public origin."""
        return cls(
            origin + float(noisy.values[0]),
            "laplace" if meter.budget.pure else "gaussian",
            noisy.deviation,
            meter.public_rng.bytes(16).hex(),
            statement=statement,
        )

    def estimate(self, confidence: float = 0.95) -> Estimate:
        """The value, with an interval that allows for the noise."""
        risk = (1 - check_confidence(confidence)) / 2
        reach = self.deviation * tail_deviations(risk, self.noise == "laplace")
        return Estimate(self.value, self.value - reach, self.value + reach)

    def __repr__(self) -> str:
        value, low, high = self.estimate()
        return f"NoisyValue({value:.6g}, 95% interval {low:.6g} to {high:.6g})"
