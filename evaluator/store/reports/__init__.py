"""Read-only sums for the commands and pages."""
