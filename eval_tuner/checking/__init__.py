"""Whether a result is right: seeded inputs, the reference, and the error against it."""
