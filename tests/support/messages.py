"""Simulated messages on three topics, each with its own words and its own direction."""

import numpy as np

import privopt as po

TOPICS = {"cards": ["card", "lost"], "refunds": ["late", "refund"], "logins": ["locked", "pin"]}
CORNERS = np.array([[0.5, 0, 0], [0, 0.5, 0], [0, 0, 0.5]])
BALL = po.Ball([0, 0, 0], 1)


def messages(people=1500):
    """Each person has two messages, whose topics are independent."""
    rng = np.random.default_rng(0)
    topics = rng.integers(3, size=2 * people)
    names, words = list(TOPICS), list(TOPICS.values())
    return {
        "user": [f"u{at // 2}" for at in range(2 * people)],
        "topic": [names[topic] for topic in topics],
        "message": [
            f"The {' is '.join(words[topic])}, ref x{at}" for at, topic in enumerate(topics)
        ],
        "embedding": rng.normal(CORNERS[topics], 0.05).astype(np.float32).tolist(),
    }


def with_person(table, rows):
    """`rows` are one more person's pairs of a topic's number and a message."""
    more = [("new", [*TOPICS][topic], text, CORNERS[topic].tolist()) for topic, text in rows]
    return {name: [*table[name], *(row[at] for row in more)] for at, name in enumerate(table)}


def fitted(table):
    model = po.KMeans(3, domain=BALL, columns=["embedding"], person="user", epsilon=50)
    return model.fit(table)
