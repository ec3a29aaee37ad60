"""The tables, as the steps that have built them. A released step never changes.

Times are microseconds since 1970, and JSON is ASCII-escaped text. A column named `session`,
`trace` or `evaluation` holds that table's `id`.
"""

from ...db import Schema
from . import format_1, format_2

SCHEMA = Schema("store", (format_1.STEP, format_2.STEP))
