"""`reat fit`: from raw history to a model that `reat serve` takes, within a time limit."""
