"""Statistics over scores, with no I/O: summaries, agreement with labels, and comparison."""
