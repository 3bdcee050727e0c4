"""What people use today to get pressure from velocity: filtering and integration, SPICY and DeepXDE."""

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


def _spicy(values, points, model, per_basis):
    from spicy_vki import Spicy

    fit = Spicy(list(values), list(points), basis="gauss", model=model, verbose=0)
    fit.collocation(n_K=list(per_basis), r_mM=[0.05, 1.5], eps_l=0.87)
    return fit


def _spicy_scalars(values, points, per_basis):
    fit = _spicy(values, points, "scalar", per_basis)
    fit.scalar_constraints()
    fit.Assembly_Regression()
    fit.Solve(K_cond=1e9)
    return fit


def spicy_pressure(points, velocity, per_basis, stresses=None, acceleration=None):
    """(node,) p in water by SPICY (arXiv 2112.12752), from (2, node) arrays on a grid, in SI.

    Its release has no Reynolds stresses and no time, so its own regressions of the (3, node) `stresses` and
    of the `acceleration` are added to the source and to the condition at the edges.
    """
    length, speed = np.ptp(points), velocity.std()
    points = (points - points.min(axis=1, keepdims=True)) / length
    sides = [(axis, sign) for axis in (0, 1) for sign in (-1, 1)]
    on_sides = [
        np.flatnonzero(sign * points[axis] > (sign * points[axis]).max() - 1e-9)[1:-1] for axis, sign in sides
    ]
    edge = points[:, np.concatenate(on_sides)]
    normals = np.hstack(
        [
            np.outer(sign * np.eye(2)[axis], np.ones(len(own)))
            for (axis, sign), own in zip(sides, on_sides, strict=True)
        ]
    )

    flow = _spicy(velocity / speed, points, "laminar", per_basis)
    flow.vector_constraints(DIV=list(edge[:, ::2]), extra_RBF=False)
    flow.Assembly_Regression(alpha_div=0.1)
    flow.Solve(K_cond=1e9)
    source = flow.get_source_term(list(points), 1.0)
    slope = flow.get_pressure_neumann(list(edge), list(normals), 1.0, float(1e-6 / (speed * length)))
    if stresses is not None:
        uu, vv, uv = (_spicy_scalars([own / speed**2], points, per_basis) for own in stresses)
        (uu_xx, _, _), (_, vv_yy, _), (_, _, uv_xy) = (
            own.get_sol(list(points), order=2) for own in (uu, vv, uv)
        )
        (uu_x, _), (_, vv_y), (uv_x, uv_y) = (own.get_sol(list(edge), order=1) for own in (uu, vv, uv))
        source -= uu_xx + 2 * uv_xy + vv_yy
        slope -= normals[0] * (uu_x + uv_y) + normals[1] * (uv_x + vv_y)
    if acceleration is not None:
        for normal, own in zip(normals, acceleration * length / speed**2, strict=True):
            slope -= normal * np.ravel(_spicy_scalars([own], points, per_basis).get_sol(list(edge)))

    pressure = _spicy([source], points, "scalar", per_basis)
    pressure.scalar_constraints(DIR=[np.zeros(1), np.zeros(1), np.zeros(1)], NEU=[*edge, *normals, slope])
    pressure.Assembly_Poisson()
    pressure.Solve(K_cond=1e12)
    return 1000 * speed**2 * np.ravel(pressure.get_sol(list(points)))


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
