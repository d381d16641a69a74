"""Checks of random numbers. A good generator fails each less than once in a million seeds."""

import math

import numpy as np

normal_cdf = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)


def assert_follows(numbers, cdf):
    """Kolmogorov and Smirnov's test."""
    shares = cdf(np.sort(numbers.astype(np.float64), axis=None))
    assert np.abs(shares - (np.arange(shares.size) + 0.5) / shares.size).max() < 2.8 / math.sqrt(shares.size)


def assert_unrelated(a, b):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 5 / math.sqrt(a.size)


def assert_shares(counts, chances, total):
    """What is certain or impossible has to be so exactly."""
    chances = np.asarray(chances, np.float64)
    assert np.all(np.abs(counts - chances * total) <= 6 * np.sqrt(total * chances * (1 - chances)))
