"""The steps of the denoiser, which `denoise.pipeline` puts in order."""
