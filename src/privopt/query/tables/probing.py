"""The probe for bad rows, where a release is often far more precise than it is."""

from dataclasses import replace

from privopt.data.inputs import Person
from privopt.data.opening import Run
from privopt.data.probe import TOO_FEW, probe
from privopt.data.source import Source
from privopt.privacy.meter import Meter
from privopt.privacy.statement import Statement

# A first probe, which adds 0.05% to Gaussian errors.
GLANCE_SHARE = 0.001
# With this many deviations of people, it would show the loss of a tenth of them.
ENOUGH_PEOPLE = 35


def begin_cheaply(source: Source, meter: Meter, person: Person) -> Run:
    """Pay for the full probe only when a cheap one cannot vouch for the table."""
    census = probe(source, meter, share=GLANCE_SHARE)
    if census.people < ENOUGH_PEOPLE * census.deviation:
        census = probe(source, meter)
    return Run(source, meter, census, person)


def statement_of(run: Run, people: float, deviation: float) -> Statement:
    """Without the probe's warning of too few people, if they stand out from the tables' noise."""
    statement = run.statement()
    if people < TOO_FEW * deviation:
        return statement
    findings = (line for line in statement.findings if not line.startswith("Too few people"))
    return replace(statement, findings=tuple(findings))
