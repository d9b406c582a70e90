"""Lucene search, re-ranking and candidate files."""
