"""The denoiser: presets, stages and the functions that users call."""
