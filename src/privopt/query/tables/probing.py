"""The probe for bad rows, at no more cost than it takes to show a small loss."""

from privopt.data.inputs import Person
from privopt.data.opening import Run
from privopt.data.probe import PROBE_SHARE, probe
from privopt.data.source import Source
from privopt.privacy.meter import Meter

# A first probe, which adds 0.05% to Gaussian errors.
GLANCE_SHARE = 0.001
# The share of people that may go unseen. A loss of 1% is then two deviations past showing.
TOLERATED = 0.007


def begin_cheaply(source: Source, meter: Meter, person: Person) -> Run:
    """Pay for a second probe only when a cheap one cannot vouch for the table."""
    census = probe(source, meter, share=GLANCE_SHARE)
    excess = census.unseen / (TOLERATED * max(census.people - 2 * census.deviation, 1))
    if excess > 1:
        census = probe(source, meter, share=min(GLANCE_SHARE * excess**meter.norm, PROBE_SHARE))
    return Run(source, meter, census, person)
