"""A meter that stays open, for tests of what runs on one."""

from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import Meter


def new_meter(**budget):
    return Meter(parse_budget(**budget))
