"""SQLite and PostgreSQL behind one body of SQL: connections, migrations and the leased queue."""

from .database import Database
from .migrations import Schema
from .transaction import BadData, DatabaseError, Row, Transaction, chunks

__all__ = ["BadData", "Database", "DatabaseError", "Row", "Schema", "Transaction", "chunks"]
