"""Generators, discriminators and encoders that start from a pretrained model."""
