"""The HTTP server: thin shells around one responder."""
