"""`reat study`: every system of the paper, trained and compared on one corpus."""
