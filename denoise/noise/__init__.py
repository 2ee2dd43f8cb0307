"""The noise model, its estimation, and synthetic noise."""
