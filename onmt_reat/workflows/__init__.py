"""The order of stages in the longer jobs."""
