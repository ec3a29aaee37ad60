"""Readers for event lines, session exports and chat transcripts, told apart by content."""

from .files import read_paths
from .gather import gather, read_sessions

__all__ = ["gather", "read_paths", "read_sessions"]
