"""Atomic writes, locks, manifests and format versions."""
