"""The fit, for arrays and files alike: a bounded, seeded sample -> its noise -> a K-SVD dictionary.

`channels` has that line for channels that are denoised together. `groups` runs it on all of an image's
channels, after `stains` and `series` have decided which belong together.
"""
