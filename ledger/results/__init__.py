"""Reads the results that evaluation harnesses and spreadsheets save."""

from ledger.results.reading import read_results, rows_from_records
from ledger.results.rows import SCORE, ResultFile, Row, WhichScore

__all__ = ["SCORE", "ResultFile", "Row", "WhichScore", "read_results", "rows_from_records"]
