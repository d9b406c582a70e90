"""Scorers of replies, and the choice among a pool of them."""
