"""The entry point for synthetic tables."""

from collections.abc import Mapping
from typing import Any, Literal

from privopt.data.inputs import Person, Unstated
from privopt.data.schema import Schema, as_schema
from privopt.errors import InputError, check_choice
from privopt.measure.session import open_session
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath
from privopt.query.synthesis.learn import learn
from privopt.query.synthesis.result import Synthetic
from privopt.query.synthesis.variables import column_sizes

MAX_COLUMNS = {"adaptive": 100, "tree": 300}
MAX_CODES = 2**18
# A release takes about this many steps for each column, when it has few.
STEPS_PER_COLUMN = 3


def synthesize(
    data: Any,
    schema: Schema | Mapping[str, Any] | FilePath,
    *,
    method: Literal["auto", "adaptive", "tree"] = "auto",
    person: Person = Unstated.PERSON,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Synthetic:
    """Release a model of a table, from which any number of synthetic rows can be drawn.

    data: a data frame, the path of a file, or an (n, d) array in the schema's order.
    schema: a public Schema, its mapping, or the path of its JSON file.
    method: "tree" joins the columns by pairs, quickly. "adaptive" keeps measuring the pairs and
        triples that its model gets most wrong. "auto" is adaptive for up to 100 columns.
    person: the column that identifies a person, or an array of each row's identifier, or None if
        each row is a different person.
    epsilon, delta, rho, ledger, share: the budget, as for `coreset`.
    """
    schema = as_schema(schema)
    chosen = _check_method(method, schema)
    with open_meter("synthetic table", epsilon, delta, rho, ledger, share) as meter:
        meter.use_quieter_noise(STEPS_PER_COLUMN * len(schema.names))
        with open_session(data, schema, None, person, meter) as session:
            model = learn(session, schema, tree=chosen == "tree")
        noise = max(each.deviation for each in model.measurements.values())
        return Synthetic(
            schema,
            chosen,
            model.people,
            tuple(each.column for each in model.variables),
            tuple(each.groups for each in model.variables),
            tuple(model.measurements),
            model.potentials,
            statement=session.statement(session.probe.recounted(model.people, noise)),
        )


def _check_method(method: str, schema: Schema) -> str:
    check_choice("method", method, ("auto", *MAX_COLUMNS))
    columns = len(schema.names)
    if method == "auto":
        method = "adaptive" if columns <= MAX_COLUMNS["adaptive"] else "tree"
    if columns > MAX_COLUMNS[method]:
        remedy = "Name fewer" if method == "tree" else "Use method='tree', or name fewer"
        raise InputError(
            f"The {method} method has a limit of {MAX_COLUMNS[method]} columns. "
            f"{remedy} in the schema."
        )
    if sum(column_sizes(schema)) > MAX_CODES:
        raise InputError(
            f"The columns have over {MAX_CODES:,} labels and bins in all, which is the limit. "
            "Group the labels, or leave out columns such as identifiers."
        )
    return method
