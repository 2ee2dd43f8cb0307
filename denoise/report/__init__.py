"""Comparisons of denoisers, their plots, and HTML pages that work offline."""
