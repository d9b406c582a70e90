"""Messages in, replies out: the responder behind every interface."""
