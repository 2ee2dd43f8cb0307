"""Low-rank denoising along the long axis of a spectral cube, a diffusion scan or a movie."""
