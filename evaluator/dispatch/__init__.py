"""Deliver sessions to an evaluator: at least once, with each result recorded exactly once."""
