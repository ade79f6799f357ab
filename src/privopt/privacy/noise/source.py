"""The one source of secret randomness."""

import secrets
from collections.abc import Callable
from contextvars import ContextVar

from privopt.numerics.arrays import Ints
from privopt.privacy.noise import samplers
from privopt.privacy.statement import Step


class NoiseSource:
    """Noise from the operating system. It keeps no state, so a fork or a copy never repeats it."""

    private = True

    def random_bytes(self, count: int) -> bytes:
        return secrets.token_bytes(count)

    def public_seed(self) -> int:
        """A seed for choices that may be published. It shares no bytes with any noise."""
        return int.from_bytes(self.random_bytes(16))

    def answer(self, step: Step, exact: Ints) -> Ints:
        """Run a step that the meter has charged: the noisy values, or the one chosen index."""
        if step.mechanism == "exponential":
            return samplers.exponential_choice(exact, step.scale, 1, self.random_bytes)
        gaussian = step.mechanism == "gaussian"
        sample = samplers.discrete_gaussian if gaussian else samplers.discrete_laplace
        return exact + sample(step.scale, exact.size, self.random_bytes).reshape(exact.shape)

    def run(self, step: Step, primitive: Callable[[samplers.RandomBytes], Ints]) -> Ints:
        """Run a primitive that the meter has charged."""
        return primitive(self.random_bytes)


# Only privopt.testing sets this, and then every statement says that the result is not private.
active_source = ContextVar("active_source", default=NoiseSource())  # noqa: B039
