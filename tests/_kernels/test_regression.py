import numpy as np
import pytest

from denoise._kernels.regression import add_errors


@pytest.mark.parametrize(("channels", "size", "count"), [(1, 5, 16), (3, 8, 32), (4, 11, 32)])
def test_errors_are_those_of_regressing_each_patch_on_the_others(channels, size, count):
    random = np.random.default_rng(size)
    planes = random.normal(size=(channels, 30, 40)).astype(np.float32)
    corners = [divmod(int(each), 25) for each in random.choice(15 * 25, count, replace=False)]
    boxes = [np.s_[y : y + size, x : x + size] for y, x in corners]
    patches = np.array([planes[:, *box].ravel() for box in boxes], float)
    ridge = 2 + 0.05 * ((patches - patches.mean(axis=0)) ** 2).sum(axis=1).max()
    expected = np.zeros((channels + 1, 30, 40))
    for index, box in enumerate(boxes):
        others = np.delete(patches, index, axis=0)
        own, others = patches[index] - others.mean(axis=0), others - others.mean(axis=0)
        error = own - np.linalg.solve(others @ others.T + ridge * np.eye(count - 1), others @ own) @ others
        expected[:, *box] += np.append(error, np.ones(size**2)).reshape(-1, size, size) / (2 + error @ error)

    sums, groups = (
        np.zeros(expected.shape, np.float32),
        np.array([[40 * y + x for y, x in corners]], np.int32),
    )
    add_errors(planes, groups, sums, size=size, least=2, share=0.05)
    np.testing.assert_allclose(sums, expected, atol=1e-3 * np.abs(expected).max())
