"""Seeded examples of noisy images whose noise is known, to fit the two small networks to.

`scenes` draws what is in front of the lens, `cameras` and `instruments` record it, and `shots` combines them.
`examples` turns shots into examples for the noise estimator, and `mistakes` for the detail step. When a
network fails on some kind of image, add that kind here and fit it again.
"""
