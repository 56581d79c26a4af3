"""How well the memories do with their defaults, beside cosine nearest neighbour."""

import os
from pathlib import Path

import numpy as np
import pytest
from test_memory import filled, unit

import leastwise as lw

FRAMES = np.arange(200)


@pytest.fixture
def external(root):
    """Finds data that may not be redistributed."""

    def find(name):
        folder = os.environ.get("LEASTWISE_DATA")
        path = Path(folder or root.parent / "shared" / "data") / "memory" / name
        if not (folder or path.exists()):
            pytest.skip(f"{name} is absent")
        return path

    return find


@pytest.fixture
def pairs(external):
    names = "day_right", "day_left", "night_right"
    right, left, night = (np.load(external(f"gardens_{name}.npy")) for name in names)
    return [(right, left), (right, night), (left, night)]


def accepted(answers):
    return np.array([label is not None for label in answers.labels])


def hits(labels, frames=FRAMES):
    return abs(np.array(labels) - frames) <= 2


def by_cosine(stored, asked):
    return hits((unit(asked) @ unit(stored).T).argmax(axis=1)).mean()


@pytest.mark.parametrize(
    ("n", "d", "common"),
    [(20, 32, 0), (50, 32, 0), (10_000, 32, 0), (5, 64, 5), (50, 64, 5), (2000, 64, 5)],
)
def test_random_patterns(rng, n, d, common):
    P, asked = common + rng.normal(size=(n, d)), rng.integers(n, size=2000)
    memory = filled(P)
    labels = memory.query_many(P[asked] + 0.3 * rng.normal(size=(2000, d))).labels
    assert np.mean(np.array(labels) == asked) >= 0.99
    assert accepted(memory.query_many(common + rng.normal(size=(2000, d)))).mean() < 0.01


def test_gardens_point(pairs):
    ours = [hits(filled(P).query_many(Q, threshold=0).labels).mean() for P, Q in pairs]
    leads = np.array(ours) - [by_cosine(P, Q) for P, Q in pairs]
    assert leads.mean() >= 0 and leads.min() >= -0.01


def test_following_gardens_point(pairs):
    def follow(memory, asked, route):
        tracker = memory.follow()
        return hits([tracker.query(view).label for view in asked[route]], route)

    for stored, asked in pairs:
        memory = filled(stored, threshold=0)
        assert 1 - follow(memory, asked, FRAMES).mean() <= (1 - by_cosine(stored, asked)) / 2
        for route in np.r_[0:60, 140:200], np.r_[100:160, 20:80]:
            assert follow(memory, asked, route)[60:70].any()


def test_closing_loops_while_mapping(pairs):
    memory, closures = lw.Memory(), []
    tracker = memory.follow()
    for view in np.concatenate(pairs[0]):
        closures.append(tracker.query(view).label)
        memory.add(view)
    first, second = np.array(closures, dtype=float).reshape(2, 200)
    assert np.isfinite(first).mean() < 0.02 and hits(second).mean() >= 0.9


def test_stretches_that_were_never_stored(pairs):
    (right, left), kept = pairs[0], FRAMES[FRAMES // 25 % 2 == 0]
    known, gaps = accepted(filled(right[kept]).query_many(left)), abs(FRAMES - kept[:, None]).min(0)
    assert known[gaps == 0].mean() >= 0.5 and known[gaps > 4].mean() <= 0.15


def test_digits(root):
    table = np.loadtxt(root / "data" / "digits.csv", delimiter=",", skiprows=1, dtype=int)
    stored, held, memory = np.delete(table, np.s_[::3], axis=0), table[::3], lw.Memory()
    for label, *pixels in stored:
        memory.add(pixels, label)
    assert np.mean(memory.query_many(held[:, 1:], threshold=0).labels == held[:, 0]) >= 0.985
    for label in 7, 8, 9:
        memory.remove(label)
    known = accepted(memory.query_many(held[:, 1:]))
    assert known[held[:, 0] < 7].mean() >= 0.9 and known[held[:, 0] >= 7].mean() <= 0.05


def test_real_fixations(external, rng):
    table = np.loadtxt(external("scene_fixations.csv"), delimiter=",", skiprows=1)
    gaze, views, misses, last = lw.GazeMemory(), rng.normal(size=(200, 64)), [], None
    for row in table:
        view, order, position = views[int(row[0])], row[2], row[3:5]
        if order >= 2:
            misses.append(last + gaze.predict(view).saccade - position)
        gaze.observe(view, position, new_visit=order == 0)
        last = position
    assert np.sqrt(np.square(misses).sum(axis=1).mean()) < 195
