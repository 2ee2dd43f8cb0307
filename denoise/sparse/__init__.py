"""Sparse coding and dictionary learning, for any signals."""
