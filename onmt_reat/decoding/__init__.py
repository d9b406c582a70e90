"""Beam search, sampling, and the Responder that every interface calls."""
