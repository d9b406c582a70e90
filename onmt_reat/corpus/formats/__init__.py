"""One reader for each family of corpus formats."""
