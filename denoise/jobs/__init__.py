"""Denoising files: one, a batch, or either on a cluster. Nothing here prints."""
