"""Exact, fast tools for 16S reads, tandem repeats and expression matrices."""

__version__ = "0.1.0"
