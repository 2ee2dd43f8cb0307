"""Seeded examples of noisy images whose noise is known, to fit the noise reader to.

`scenes` draws what is in front of the lens, `cameras` and `instruments` record it, and `examples` combines
them. When the reader fails on some kind of image, add that kind here and fit it again.
"""
