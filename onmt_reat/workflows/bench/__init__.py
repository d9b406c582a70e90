"""`reat bench`: REAT and its peers, in turn, on one machine."""
