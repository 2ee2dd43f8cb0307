"""Kernel compilation, the thread pool and tiles with margins."""
