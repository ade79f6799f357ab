"""HiGHS, for everything that solves a linear or integer program."""

import highspy


def quiet_highs(**options: float | bool) -> highspy.Highs:
    """A solver that prints nothing."""
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {"output_flag": False, **options}.items():
        highs.setOptionValue(name, value)
    return highs
