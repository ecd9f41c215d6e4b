"""Seeded tables on which encoders mislead, each with fresh rows from the same process.

A case is a set of traits, so any of them can be mixed.
"""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd

TRAITS = {
    "amount": "the target is a number, not an event",
    "noise": "no column says anything",
    "rare": "1% of the rows are events",
    "heavy": "amounts with a log-normal tail",
    "stray": "1 row in 200 has a level of its own, and often an extreme label",
    "races": "groups of 8 rows with one winner each; fresh rows are new groups",
    "uneven": "with 'races', groups of 4 to 14 rows",
    "oversampled": "events are copied until the classes balance",
    "bootstrap": "the training rows are drawn with replacement",
    "by label": "the training rows are sorted by label",
    "by time": "the rows are sorted by time, in which levels and the target drift",
    "ids": "a column of row ids, and one of users with two rows each on average",
    "nested": "region > town > street",
    "names": "titles of two telling words and a made-up one; most have few rows",
    "exposure": "the target is a rate, and its weight the number of trials",
}
CASES = [
    "",
    "amount",
    "noise",
    "rare",
    "rare, noise",
    "heavy",
    "heavy, noise",
    "stray",
    "races",
    "races, uneven",
    "oversampled",
    "bootstrap",
    "by label",
    "by time",
    "ids",
    "nested",
    "exposure",
    "names",
    "rare, names, noise",
    "rare, stray, by label",
    "heavy, stray, ids",
    "races, nested, by time",
    "rare, oversampled, ids",
    "amount, bootstrap, nested",
    "exposure, stray, nested",
    "amount, by time, ids",
]


def _word(number):
    length, *letters = sha256(str(number).encode()).digest()
    return "".join(chr(97 + letter % 26) for letter in letters[: 4 + length % 5])


@dataclass
class Rows:
    X: pd.DataFrame
    y: np.ndarray
    truth: np.ndarray  # orders the rows as their expected label does; for amounts, is that label
    weight: np.ndarray | None

    def take(self, rows):
        weight = None if self.weight is None else self.weight[rows]
        return Rows(
            self.X.iloc[rows].reset_index(drop=True), self.y[rows], self.truth[rows], weight
        )


class HardTable:
    """One process, whose effects are fixed by the seed, with rows to train on and fresh ones."""

    def __init__(self, case, seed, rows=6_000, fresh_rows=18_000):
        self.traits = set(filter(None, case.split(", ")))
        if unknown := self.traits - set(TRAITS):
            raise ValueError(f"unknown traits: {unknown}")
        self.binary = self.traits.isdisjoint({"amount", "heavy", "exposure"})
        self.resampled = not self.traits.isdisjoint({"oversampled", "bootstrap"})
        self.rng, self.rows, self.effects = np.random.default_rng(seed), rows, {}
        self.train = self._arranged(self._draw(rows, "old"))
        self.fresh = self._draw(fresh_rows, "new")

    def _effect(self, name, levels, deviation):
        if name not in self.effects:
            self.effects[name] = self.rng.normal(0, deviation, levels)
        return self.effects[name] * ("noise" not in self.traits)

    def _skewed(self, levels, rows):
        share = 1 / np.arange(3, levels + 3)
        return self.rng.choice(levels, rows, p=share / share.sum())

    def _draw(self, rows, prefix):
        rng, traits = self.rng, self.traits
        codes, score = {}, np.zeros(rows)

        def add(name, found, levels, deviation):
            codes[name] = found
            score[:] += self._effect(name, levels, deviation)[found]

        add("kind", rng.integers(0, 6, rows), 6, 0.4)
        add("shop", self._skewed(80, rows), 80, 0.5)
        add("item", self._skewed(1_500, rows), 1_500, 0.5)
        add("colour", rng.integers(0, 20, rows), 20, 0)
        if "nested" in traits:
            street = self._skewed(1_200, rows)
            add("region", street % 8, 8, 0.4)
            add("town", street % 120, 120, 0.4)
            add("street", street, 1_200, 0.3)
        if "ids" in traits:
            add("user", rng.integers(0, self.rows // 2, rows), self.rows // 2, 0.4)
        if "by time" in traits:
            time = np.sort(rng.random(rows))
            add("campaign", (60 * time + rng.integers(0, 4, rows)).astype(int), 64, 0.3)
            score += time - 0.5
        X = pd.DataFrame({name: np.char.add(name, c.astype(str)) for name, c in codes.items()})
        if "names" in traits:
            title = self._skewed(30_000, rows)
            score += (
                self._effect("rank", 12, 0.5)[title % 12]
                + self._effect("trade", 25, 0.5)[title % 25]
            )
            X["title"] = [f"{_word(x % 12)} {_word(12 + x % 25)} {_word(37 + x)}" for x in title]
        X["size"] = rng.normal(size=rows)
        score += X["size"].to_numpy() * 0.3 * ("noise" not in traits)
        own = np.char.add(prefix, np.arange(rows).astype(str))
        if "ids" in traits:
            X["id"] = own
        if "stray" in traits:
            stray = rng.random(rows) < 0.005
            X.loc[stray, "kind"] = own[stray]
            score += 4 * (stray & (rng.random(rows) < 0.3))
        return self._races(X, score, prefix) if "races" in traits else self._labelled(X, score)

    def _labelled(self, X, score):
        rng, traits, rows = self.rng, self.traits, len(X)
        if "heavy" in traits:
            mean = np.exp(0.6 * score)
            return Rows(X, mean * rng.lognormal(-0.72, 1.2, rows), mean, None)
        if "amount" in traits:
            return Rows(X, score + rng.normal(size=rows), score, None)
        offset = 4.9 if "rare" in traits else 3 if traits & {"exposure", "oversampled"} else 1
        chance = 1 / (1 + np.exp(offset - score))
        if "exposure" in traits:
            trials = np.ceil(rng.lognormal(2, 1.5, rows))
            return Rows(X, rng.binomial(trials.astype(int), chance) / trials, chance, trials)
        return Rows(X, (rng.random(rows) < chance).astype(int), chance, None)

    def _races(self, X, score, prefix):
        rows = len(X)
        sizes = self.rng.integers(4, 15, rows) if "uneven" in self.traits else np.full(rows, 8)
        race = np.repeat(np.arange(rows), sizes)[:rows]
        lane = np.arange(rows) - (np.cumsum(sizes) - sizes)[race]
        X["race"], X["lane"] = np.char.add(prefix, race.astype(str)), lane.astype(str)
        X["lane"] = "lane" + X["lane"]
        score = score - 0.25 * lane
        form = pd.Series(score + self.rng.gumbel(size=rows))
        won = form == form.groupby(race).transform("max")
        return Rows(X, won.to_numpy(int), score, None)

    def _arranged(self, rows):
        order = np.arange(len(rows.y))
        if "bootstrap" in self.traits:
            order = self.rng.choice(order, len(order))
        if "oversampled" in self.traits:
            events = order[rows.y[order] == 1]
            order = np.append(order, self.rng.choice(events, len(order) - 2 * len(events)))
        if "by label" in self.traits:
            order = order[np.argsort(rows.y[order], kind="stable")]
        return rows.take(order)
