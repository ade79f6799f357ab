"""`cluster`: segments of a table, or clusters of points with the keywords of their texts."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.domain_options import DomainOptions
from privopt.cli.support.spending import rescue
from privopt.cli.support.summaries import Outputs, Title, check_outputs, deliver
from privopt.errors import InputError

_texts = options.panel("Keywords")
KEYWORDS_PART = 0.4
NEEDS_DELTA = (
    "Keywords need a delta. Give --epsilon with one, such as --delta 1e-6, or a --share of a "
    "ledger that was created with both."
)


@dataclass
class Texts:
    text: Annotated[
        str | None, _texts("Name the clusters by keywords from this column.", metavar="COLUMN")
    ] = None
    text_part: Annotated[
        float | None,
        _texts(
            f"The fraction of the budget for keywords, {KEYWORDS_PART} by default.", metavar="PART"
        ),
    ] = None

    def check(self, k: int, columns: list[str] | None, person: str | None) -> None:
        """What `keywords` would refuse only once the clusters were paid for."""
        options.refuse_alone("--text", self.text is not None, text_part=self.text_part)
        if self.text is None:
            return
        if not 0.01 <= self.part <= 0.99:
            raise InputError("--text-part must be from 0.01 to 0.99.")
        if k < 2:
            raise InputError("Keywords compare clusters. Give -k of 2 or more.")
        if columns is None:
            raise InputError("--text needs --columns: the column of vectors, or one for each axis.")
        if self.text in (person, *columns):
            raise InputError("--text must name a column that is not in --person or --columns.")

    @property
    def part(self) -> float:
        return KEYWORDS_PART if self.text_part is None else self.text_part


def cluster(
    *,
    data: options.Data,
    k: Annotated[int, Option("-k", "--k", help="How many clusters to find.")],
    schema: Annotated[Path | None, options.SCHEMA] = None,
    columns: Annotated[
        str | None,
        options.in_table(
            "The coordinate columns, one column of vectors, or the schema's columns to use.",
            metavar="A,B",
        ),
    ] = None,
    bounds: DomainOptions,
    texts: Texts,
    median: Annotated[
        bool,
        Option(
            "--median", help="Use k-median, which minimises the mean distance, in place of k-means."
        ),
    ] = False,
    public: Annotated[
        Path | None,
        Option(
            help="Example rows that need no protection, to improve the centres: a .npy file, or a "
            "table with the same columns. Never take them from the private data.",
            metavar="FILE",
        ),
    ] = None,
    output: Outputs = None,
    title: Title = None,
    identity: options.Identity,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on clusters of rows or vectors, with their profiles or keywords.

    Give --schema for a table, --sphere for embeddings, or other bounds for points.

    With --text, one budget pays for clusters and keywords, and a ledger shows an entry for each.
    """
    source, outputs, owners = files.table(*data), output or [], identity.keywords()
    names, choices = options.columns_of(columns), {"--schema": schema, **bounds.choices()}
    if sum(given is not None for given in choices.values()) != 1:
        raise InputError(f"Give one of {', '.join(choices)}. For embeddings, give --sphere.")
    if schema is None:
        texts.check(k, names, owners["person"])
        space: dict[str, Any] = {"domain": bounds.domain(names), "columns": names}
    else:
        options.refuse_alone("points, and not --schema", False, **vars(bounds), **vars(texts))
        space = {"domain": options.schema_of(schema, columns), "columns": None}
    inputs = [*source.paths(), schema, bounds.boundary, public, budget.ledger]
    check_outputs(outputs, inputs, title, centers=schema is None)

    def make() -> Any:
        from privopt.cluster.fitting import release_clusters
        from privopt.data.inputs import Owners

        power, who = 1 if median else 2, Owners(**owners)
        fit = partial(release_clusters, source, k, power, **space, owners=who, public=public)
        if texts.text is None:
            return fit(**vars(budget))
        return find_topics(fit, source, texts.text, texts.part, owners, vars(budget))

    deliver("Reading the data and clustering it", make, outputs, title, json)


def find_topics(
    fit: Any,
    source: "po.File",
    text: str,
    part: float,
    owners: dict[str, Any],
    budget: dict[str, Any],
) -> "po.Centers":
    """Call `fit(**budget)` and name its clusters, giving the keywords this part of the budget."""
    from privopt.data.inputs import Owners
    from privopt.measure.columns import check_readable
    from privopt.privacy.splitting import split_budget

    split = split_budget(part, NEEDS_DELTA, **budget)
    check_readable(source, [(text, po.Labels())], Owners(**owners))
    centers: po.Centers = fit(**split.first)
    try:
        words = po.query.keywords(source, text, by=centers, **owners, **split.second)
    except BaseException:
        rescue(centers.to_saved())
        raise
    return centers.with_keywords(words, split.statement(centers.statement, words.statement))
