"""`summarize`, which profiles given groups, and `profiles`, which shows a saved summary again."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.asking import Asking, TravelOptions
from privopt.cli.support.spending import is_csv, is_page
from privopt.cli.support.summaries import Outputs, Title, check_outputs, deliver, show
from privopt.errors import InputError

_groups = options.panel("Groups")


@dataclass
class Groups(TravelOptions):
    by: Annotated[
        list[str] | None,
        _groups(
            "Group by a column of the schema, or by another column and its labels, as in "
            "ward=east,west. May be repeated.",
            metavar="COLUMN[=A,B]",
        ),
    ] = None
    clusters: Annotated[
        Path | None, _groups("Group by the clusters that `privopt cluster` saved.", metavar="FILE")
    ] = None
    sites: Annotated[
        str | None,
        _groups(
            "Group by the sites of a plan or a list, and measure the distance to them. "
            "It needs --coreset.",
            metavar="FILE",
        ),
    ] = None
    coreset: Annotated[
        Path | None, _groups("For --sites: the coreset that they were placed on.", metavar="FILE")
    ] = None
    coordinates: Annotated[
        str | None, _groups("For --sites: the data's coordinate columns.", metavar="A,B")
    ] = None
    zone: Annotated[
        str | None, _groups("For --sites: the column that names a row's zone.", metavar="COLUMN")
    ] = None
    crs: Annotated[
        str | None, _groups("For --sites: the data's coordinate system.", metavar="EPSG:N")
    ] = None

    def keywords(self, schema: "po.Schema | None") -> dict[str, Any]:
        if sum(given is not None for given in (self.by, self.clusters, self.sites)) > 1:
            raise InputError("Give one of --by, --clusters and --sites.")
        place = {"coordinates": self.coordinates, "zone": self.zone, "crs": self.crs}
        options.refuse_alone(
            "--sites", self.sites, coreset=self.coreset, travel=self.travel, **place
        )
        if self.sites is not None:
            columns = options.columns_of(self.coordinates)
            return {
                "by": self._plan(self.sites),
                "columns": columns,
                "zone": self.zone,
                "crs": self.crs,
            }
        if self.clusters is not None:
            found = po.load(self.clusters)
            if not isinstance(found, po.Clusters | po.Centers):
                raise InputError(f"{self.clusters} holds no clusters. Give what `cluster` saved.")
            return {"by": found}
        by: dict[str, Any] = {}
        for text in self.by or ():
            if "=" in text:
                by |= options.labels_of("--by", [text])
            elif schema is not None and text in schema.columns:
                by[text] = schema.columns[text]
            else:
                raise InputError(
                    f'--by takes a column of the schema, or one with its labels: "{text}=A,B".'
                )
        return {"by": by or None}

    def _plan(self, path: str) -> "po.Plan":
        from privopt.siting.restoring import as_plan

        if self.coreset is None:
            raise InputError("--sites needs --coreset, the release that they are for.")
        coreset = options.coreset_of(self.coreset)
        asking = Asking(**{name: vars(self)[name] for name in vars(TravelOptions())})
        [listed], travel = asking.lists(coreset, path)
        return as_plan(coreset.summary, coreset.columns, listed, travel)


def summarize(
    *,
    data: options.Data,
    schema: Annotated[Path | None, options.SCHEMA] = None,
    columns: options.SchemaColumns = None,
    groups: Groups,
    most_rows: Annotated[
        int | None, Option(help="Count rows in place of people, up to this many for each person.")
    ] = None,
    cap: Annotated[
        bool,
        Option(
            help="Let means and totals cap outlying values, which narrows their intervals. "
            "With --no-cap, values are capped only at the schema's bounds."
        ),
    ] = True,
    output: Outputs = None,
    title: Title = None,
    identity: options.Identity,
    files: options.TableFormat,
    budget: options.BudgetOptions,
    json: options.Json = False,
) -> None:
    """Spend privacy budget on sizes, means, medians and shares, by group, cluster or site."""
    options.refuse_alone("--schema", schema, columns=columns)
    whole = None if schema is None else po.Schema.read(schema)
    asked, source, outputs = groups.keywords(whole), files.table(*data), output or []
    if whole is None and asked["by"] is None:
        raise InputError("Give --schema, with the columns to summarise.")
    # Within a group, the column that makes the groups has nothing to say.
    grouped = asked["by"] if isinstance(asked["by"], dict) else ()
    names = (
        options.columns_of(columns) or [x for x in whole.names if x not in grouped] if whole else []
    )
    read = [schema, budget.ledger, groups.clusters, groups.sites, groups.coreset, *groups.paths()]
    check_outputs(outputs, [*source.paths(), *read], title)
    make = partial(
        po.query.summarize,
        source,
        whole.select(names) if whole and names else None,
        most_rows=most_rows,
        cap=cap,
        **asked,
        **identity.keywords(),
        **vars(budget),
    )
    deliver("Reading the data and summarising it", make, outputs, title, json)


def profiles(
    release: Annotated[Path, Argument(help="A file saved by `privopt cluster` or `summarize`.")],
    output: Annotated[
        list[Path] | None, options.output_option("A .csv table or an .html page. May be repeated.")
    ] = None,
    title: Title = None,
    json: options.Json = False,
) -> None:
    """Show saved clusters or a saved summary again, or write its table or page, at no cost."""
    if not all(is_csv(path) or is_page(path) for path in output or ()):
        raise InputError("Name each output .csv or .html.")
    summary = po.load(release, kind=po.TableSummary)
    check_outputs(output or [], [release], title, centers=isinstance(summary, po.Centers))
    show(summary, output or [], title, json)
