"""The entry point for keywords: check the request, select a vocabulary and count it by group."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Person, Unidentified, Unstated, kind_of
from privopt.data.region import Region
from privopt.data.whole_rows import known_size
from privopt.docstrings import documented
from privopt.errors import InputError
from privopt.estimation.columns.coding import learn_columns
from privopt.measure.texts import Sites
from privopt.numerics.estimate import Noisy
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.primitives.partition_selection import Selection
from privopt.privacy.storage import FilePath
from privopt.query.summaries.groups import ClusterGroups, LabelGroups, SiteGroups, groups_of
from privopt.query.words.mechanism import open_words
from privopt.query.words.result import MOST_WORDS, Keyword, Keywords
from privopt.query.words.scores import lifts, ranked, scores
from privopt.summarizing.measuring import MAX_CELLS
from privopt.summarizing.topics import digest

# So that the cells have room for 512 words in each.
MAX_GROUPS = 2**14
# The part of the budget that selects the vocabulary. The rest counts it in each group.
VOCABULARY_SHARE = 0.4
# A column of `Labels()` in `by` gets one part of the budget, for this many that the words get.
WORD_STEPS = 6

NEEDS_DELTA = (
    "Finding words that are not listed needs a delta. Give epsilon with one, such as delta=1e-6, "
    "or a share of a ledger that was created with both."
)
COUNTING_RULE = (
    "Each person counts once. A word counts once in each group in which they use it, and the "
    "more words they use, the less each one weighs."
)
VOCABULARY_RULE = "Only words that enough people use, by a noisy count, can be keywords."


@documented()
def keywords(
    data: Any,
    text: str | None = None,
    *,
    by: Any,
    vectors: Any = None,
    columns: Collection[str] | None = None,
    crs: Any = None,
    person: Person = Unstated.PERSON,
    identifiers: Identifiers = None,
    unidentified: Unidentified = "refuse",
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    ledger: Ledger | FilePath | None = None,
    share: float | None = None,
) -> Keywords:
    """Release the words that tell each cluster or group of texts from the others.

    No vocabulary or stop list is needed, but the budget must have a δ. See
    :doc:`the guide </guides/topics>` and :doc:`the method </methods/keywords>`.

    Parameters
    ----------
    data : path, File, data frame or list of str
        The private rows. In a bare list of texts each text is a person, unless `person` is an array
        of identifiers.
    text : str, optional
        The column of texts. Leave it out for a bare list.
    by : KMeans, KMedian, Centers, Clusters, dict or Plan
        From 2 to 16,384 groups: a fitted model or its saved clusters, or a column with its labels,
        such as ``{"channel": ["chat", "email"]}`` or ``{"channel": po.Labels()}``. A row belongs to
        its nearest centre or site, and is dropped if it has no usable vector. A plan with zones,
        travel costs or capacities is refused.
    vectors : array of shape (n_rows, n_dimensions) or path, optional
        Each row's point, or a .npy file of them, if `data` has no column for them. They must be in
        the order of its rows.
    columns : str or list of str, optional
        The columns that hold each row's point. By default, those that the model was fitted on.
    {crs}
    {people}
    {budget}

    Returns
    -------
    Keywords
        Up to 50 words for each group.

    Examples
    --------
    >>> chats = {"message": ["my card", "my refund"] * 500, "desk": ["bank", "shop"] * 500}
    >>> desks = {"desk": ["bank", "shop"]}
    >>> words = po.query.keywords(chats, "message", by=desks, person=None, epsilon=1, delta=1e-6)
    >>> words.top("shop", 1)
    ['refund']
    """
    data, text, person = _as_table(data, text, person)
    owners, groups = Owners(person, identifiers, unidentified), _groups(by, columns, crs)
    sites = _sites(groups, vectors, columns)
    if text in (owners.column, *(name for name, _ in groups.fields)):
        raise InputError("text must name a column of its own, which is not in person or by.")
    with open_meter("keywords", epsilon, delta, rho, ledger, share) as meter:
        meter.reserve_delta()
        if not meter.budget.failure:
            raise InputError(NEEDS_DELTA)
        with open_words(data, text, groups.fields, sites, owners, meter) as texts:
            table = texts.table
            found = learn_columns(table, WORD_STEPS) if isinstance(groups, LabelGroups) else {}
            grouping = groups.grouping(table, 0, found)
            _check_groups(grouping.count)
            selection = texts.select(VOCABULARY_SHARE * meter.remaining)
            vocabulary = _commonest(selection, MAX_CELLS // grouping.count)
            exact = texts.count(vocabulary, grouping.count, grouping.views)
            noisy = meter.noisy("each group's words", exact, share=meter.remaining)
        words = _best(vocabulary, noisy)
        statement = table.statement(
            _findings(words, grouping.strays), [VOCABULARY_RULE], counting=COUNTING_RULE
        )
        centers = digest(groups.sites) if isinstance(groups, SiteGroups) else None
        return Keywords(grouping.by, words, noisy.deviation, centers, statement=statement)


def _as_table(data: Any, text: str | None, person: Person) -> tuple[Any, str, Person]:
    if isinstance(text, str) and kind_of(data) != "array":
        return data, text, person
    if text is not None or kind_of(data) not in ("array", "rows") or isinstance(person, str):
        raise InputError(
            "Give a data frame or a file, and set text to the name of its column of texts. Or give "
            "a list of texts without text, and any person as an array of identifiers."
        )
    # As in any bare array, each row is a person unless the caller says otherwise.
    return {"text": data}, "text", None if person is Unstated.PERSON else person


def _groups(
    by: Any, columns: Collection[str] | None, crs: Any
) -> LabelGroups | ClusterGroups | SiteGroups:
    if isinstance(by, str | None) or (isinstance(by, Mapping) and not by):
        raise InputError(
            "Keywords compare groups. Set by to a fitted KMeans, or map a column to its labels, as "
            "in by={'channel': ['chat', 'email']} or by={'channel': privopt.Labels()}."
        )
    groups = groups_of(by, columns, None, crs)
    if isinstance(groups, LabelGroups):
        _check_groups(math.prod(max(known_size(kind), 1) + 1 for _, kind in groups.fields))
    elif isinstance(groups, SiteGroups):
        _check_groups(len(groups.sites))
    else:
        _check_groups(len(groups.clusters.features))
    return groups


def _check_groups(count: int) -> None:
    if not 2 <= count <= MAX_GROUPS:
        raise InputError(f"Keywords compare groups. Let by make from 2 to {MAX_GROUPS:,} of them.")


def _sites(
    groups: LabelGroups | ClusterGroups | SiteGroups, vectors: Any, columns: Collection[str] | None
) -> Sites | None:
    if not isinstance(groups, SiteGroups):
        if vectors is not None:
            raise InputError("vectors are for clusters of points. Leave them out, or change by.")
        return None
    if groups.journeys is not None:
        raise InputError(
            "A plan with zones, travel costs or capacities may share a row among sites. "
            "Give by as a column of labels, or as a plan that uses the nearest site."
        )
    place = groups.place
    if vectors is None and place.columns is None and not isinstance(place.domain, Region):
        raise InputError(
            "The model was fitted on points whose columns had no names. Pass those points as "
            "vectors, or set columns to where the data has them."
        )
    if vectors is not None and kind_of(vectors) != "frame":
        place = replace(place, columns=column_names(columns))
    return Sites(place, groups.sites, vectors)


def _commonest(selection: Selection, most: int) -> list[str]:
    return [selection.texts[at] for at in np.argsort(-selection.counts, kind="stable")[:most]]


def _best(vocabulary: list[str], noisy: Noisy) -> tuple[tuple[Keyword, ...], ...]:
    counts, lift = noisy.values, lifts(noisy.values, noisy.deviation)
    figures = (score := scores(counts, lift)), counts, lift
    return tuple(
        tuple(Keyword(vocabulary[at], *(float(own[group, at]) for own in figures)) for at in best)
        for group, best in enumerate(ranked(score, MOST_WORDS))
    )


def _findings(words: tuple[tuple[Keyword, ...], ...], strays: bool) -> list[str]:
    """The groups of stray labels are often empty, so there only a blank result is worth a word."""
    empty = sum(not own for own in words)
    if not empty or (strays and empty < len(words)):
        return []
    where = "any group" if empty == len(words) else f"{empty:,} of the {len(words):,} groups"
    return [
        f"No word stands out in {where}. Check that text names the right column, or use fewer "
        "groups or a larger budget."
    ]
