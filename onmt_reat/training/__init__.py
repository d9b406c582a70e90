"""Algorithm 1: objectives, batches, validation and resumable state."""
