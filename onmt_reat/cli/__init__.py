"""The `reat` command."""
