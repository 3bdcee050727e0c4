"""What people use today to get pressure from velocity: filtering and integration, and DeepXDE."""

import os
import time

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve


def _median_test(velocity):
    """Westerweel and Scarano's (2005): (2, time, y, x) with the outliers made NaN."""
    padded = np.pad(velocity, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)).reshape(*velocity.shape, 9)
    around = np.ma.masked_invalid(np.delete(around, 4, -1))
    median = np.ma.median(around, -1)
    scatter = np.ma.median(np.abs(around - median[..., None]), -1) + 0.05 * np.nanstd(velocity)
    return np.where((np.abs(velocity - median) / scatter > 2).filled(True).any(axis=0), np.nan, velocity)


def _filtered(velocity, widths):
    known = np.isfinite(velocity)
    total, weight = (ndimage.gaussian_filter(a, (0, *widths)) for a in (np.nan_to_num(velocity), known * 1.0))
    return total / np.maximum(weight, 1e-9)


def _integrated(slopes, liquid, step):
    """The (y, x) field whose differences between liquid nodes best match the (2, y, x) `slopes`."""
    rows, columns = liquid.shape
    x, y = (sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(n - 1, n)) for n in (columns, rows))
    parts = [sparse.kron(sparse.eye_array(rows), x), sparse.kron(y, sparse.eye_array(columns))]
    wanted = np.concatenate(
        [abs(part) @ own.ravel() * step / 2 for part, own in zip(parts, slopes, strict=True)]
    )
    differences = sparse.vstack(parts, "csr")
    used = abs(differences) @ liquid.ravel() == 2
    normal = differences[used].T @ differences[used] + 1e-9 * sparse.eye_array(liquid.size)
    return spsolve(normal.tocsc(), differences[used].T @ wanted[used]).reshape(liquid.shape)


def filtered_pressures(grid, density, viscosity, gravity):
    """(time, y, x) pressures from PIV on a square grid, one for each of several Gaussian filters."""
    velocity = _median_test(np.stack([grid["u"].values, grid["v"].values]).astype(float))
    step = float(grid["x"][1] - grid["x"][0])
    # The filter is one-sided next to the gas and the edges, so the integration keeps a node away from both.
    liquid = ndimage.binary_erosion(grid["phi"].values < 0.01, np.ones((1, 3, 3)))
    for widths in [(t, s, s) for t in (1.5, 2.5) for s in (0.55, 0.7, 1)]:
        smooth = _filtered(velocity, widths)
        by_t, by_y, by_x = np.gradient(smooth, grid["time"].values, step, step, axis=(1, 2, 3))
        laplacian = np.gradient(by_x, step, axis=3) + np.gradient(by_y, step, axis=2)
        slopes = viscosity * laplacian - density * (by_t + smooth[0] * by_x + smooth[1] * by_y)
        pressure = np.stack([_integrated(slopes[:, k], own, step) for k, own in enumerate(liquid)])
        # The nodes that were left out take the nearest value, and then the liquid's weight is added.
        nearest = ndimage.distance_transform_edt(~liquid, (1e3, 1, 1), False, True)
        yield pressure[tuple(nearest)] - density * gravity * grid["y"].values[:, None]


def deepxde_wake(points, velocity, wanted, seconds):
    """p at the `wanted` points, and the viscosity, by the network of Raissi et al. (2019): 8 layers of 20.

    Adam runs on batches, at a rate that falls to zero within the time, which beats their full batches here.
    """
    started = time.monotonic()
    os.environ["DDE_BACKEND"] = "tensorflow"
    import deepxde as dde
    import tensorflow as tf

    dde.config.set_random_seed(0)
    viscosity, slope, bend = dde.Variable(0.0), dde.grad.jacobian, dde.grad.hessian
    low, high = (end(points, axis=0).astype(np.float32) for end in (np.min, np.max))
    network = dde.nn.FNN([3, *[20] * 8, 2], "tanh", "Glorot normal")
    network.apply_feature_transform(lambda x: 2 * (x - low) / (high - low) - 1)
    network(points[:1].astype(np.float32))
    rate = tf.Variable(0.0)
    optimiser, weights = (
        dde.optimizers.get("adam", learning_rate=lambda: rate),
        [*network.trainable_variables, viscosity],
    )

    @tf.function
    def step(x, measured):
        outputs = network(x)
        u, v = slope(outputs, x, i=0, j=1), -slope(outputs, x, i=0, j=0)
        residuals = [
            slope(w, x, j=2)
            + u * slope(w, x, j=0)
            + v * slope(w, x, j=1)
            + slope(outputs, x, i=1, j=axis)
            - viscosity * (bend(w, x, i=0, j=0) + bend(w, x, i=1, j=1))
            for axis, w in enumerate((u, v))
        ]
        loss = tf.reduce_mean(tf.square(tf.concat([tf.concat([u, v], 1) - measured, *residuals], 1)))
        dde.grad.clear()
        optimiser.apply_gradients(zip(tf.gradients(loss, weights), weights, strict=True))

    random = np.random.default_rng(0)
    while (spent := (time.monotonic() - started) / seconds) < 1:
        rate.assign(5e-3 * (1 - spent))
        for batch in random.integers(len(points), size=(20, 256)):
            step(points[batch].astype(np.float32), velocity[batch].astype(np.float32))
    return network(wanted.astype(np.float32)).numpy()[:, 1], float(viscosity.numpy())
