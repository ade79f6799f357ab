"""How many of each cluster's top keywords are those that the same score gives without noise.

    python benchmarks/keywords.py TABLE.parquet VECTORS.npy [--person COLUMN] [--show]

The table has the column "text", and the vectors are its rows' embeddings, of length at most 1.
Clustering and keywords each take half of one ledger.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

import privopt as po
from privopt.data.words import split_words
from privopt.query.words.scores import lifts, ranked, scores

TOP = 5


def exact_keywords(texts, people, clusters, k):
    """Among all words, with no threshold: by the release's weights, and by plain head counts."""
    words = split_words(texts)
    rows, size = np.repeat(np.arange(len(texts)), np.diff(words.starts)), len(words.spellings)
    cells = people[rows], clusters[rows] * size + words.numbers
    used = sparse.csr_array((np.ones(len(rows)), cells), (people.max() + 1, k * size)).sign()
    for weights in np.maximum(used.sum(axis=1), 1) ** -0.5, np.ones(used.shape[0]):
        counts = (weights @ used).reshape(k, size)
        best = ranked(scores(counts, lifts(counts, 0)), TOP)
        yield [{words.spellings[at] for at in own} for own in best]


def run(options, texts, people, vectors):
    with tempfile.TemporaryDirectory() as folder:
        ledger = po.Ledger.create(Path(folder, "ledger"), epsilon=options.epsilon, delta=1e-6)
        half, ball = {"ledger": ledger, "share": 0.5}, po.Ball([0] * vectors.shape[1], 1)
        model = po.KMeans(options.k, domain=ball, **half)
        model.fit(vectors, person=people if options.person else None)
        start = time.perf_counter()
        words = po.query.keywords(
            options.table, "text", by=model, vectors=vectors, person=options.person, **half
        )
        seconds = time.perf_counter() - start
    agreeing = [
        np.mean([len(own.intersection(words.top(at, TOP))) for at, own in enumerate(exact)])
        for exact in exact_keywords(texts, people, model.predict(vectors), options.k)
    ]
    return words, (*agreeing, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("vectors")
    parser.add_argument("--person")
    parser.add_argument("-k", type=int, default=32)
    parser.add_argument("--epsilon", type=float, default=2)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--show", action="store_true", help="print the last run's keywords")
    options = parser.parse_args()
    table, vectors = pq.read_table(options.table), np.load(options.vectors)
    names = table[options.person].to_numpy() if options.person else np.arange(len(table))
    texts, people = table["text"].to_pylist(), np.unique(names, return_inverse=True)[1]
    results, figures = zip(
        *(run(options, texts, people, vectors) for _ in range(options.runs)), strict=True
    )
    if options.show:
        print(results[-1])
    titles = f"Of the top {TOP}, by the same weights", "By head counts", "Seconds for keywords"
    for title, own in zip(titles, np.array(figures).T, strict=True):
        print(f"{title}: mean {own.mean():.2f}, from {own.min():.2f} to {own.max():.2f}")


if __name__ == "__main__":
    main()
