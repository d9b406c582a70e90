"""The paper's generator and discriminator, and its baselines."""
