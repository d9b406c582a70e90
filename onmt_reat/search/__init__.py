"""Beam search and sampling, over any generator."""
