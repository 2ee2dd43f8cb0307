"""Compiled loops, and all that touches numba. `buffers` states what the loops expect of their arrays."""
