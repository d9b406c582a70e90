"""Reading users' files, cleaning, splitting, tokenising and Word2Vec."""
