"""The paper's loss as it is usually written, by automatic differentiation, in any framework."""


def network(weights, points, tanh):
    """`weights` is (layer, row, column), as in `bubbletool.pinn.model.network`."""
    for layer in weights[:-1]:
        points = tanh(points @ layer[: points.shape[1]] + layer[-1])
    return points @ weights[-1][:-1, :1] + weights[-1][-1, :1]


def tensorflow_step(inputs, targets, stretch):
    """A compiled function from the weights to the loss and its gradient, by nested tapes."""
    import tensorflow as tf

    @tf.function
    def step(weights):
        x, y, t = tf.split(inputs, 3, axis=1)
        with tf.GradientTape() as outer:
            outer.watch(weights)
            nets = [tf.unstack(own) for own in tf.unstack(weights)]
            with tf.GradientTape(persistent=True) as second:
                second.watch([x, y])
                with tf.GradientTape(persistent=True) as first:
                    first.watch([x, y])
                    points = tf.concat([x, y, t], axis=1)
                    psi, p = (network(own, points, tf.tanh) for own in nets[:2])
                p_x, p_y = first.gradient(p, [x, y])
            psi_x, psi_y = first.gradient(psi, [x, y])
            laplacian = second.gradient(p_x, x) * stretch[0] ** 2 + second.gradient(p_y, y) * stretch[1] ** 2
            outputs = tf.concat(
                [psi_y * stretch[1], -psi_x * stretch[0], p, network(nets[2], points, tf.tanh)], 1
            )
            loss = 4 * tf.reduce_mean((outputs - targets) ** 2) + tf.reduce_mean(laplacian**2)
        return loss, outer.gradient(loss, weights)

    return step


def torch_loss(nets, inputs, targets, stretch):
    """`nets` holds each subnet's list of layers."""
    import torch

    def slope(value):
        return torch.autograd.grad(value.sum(), points, create_graph=True)[0][:, :2] * stretch

    points = inputs.detach().requires_grad_()
    psi, p, phi = (network(own, points, torch.tanh) for own in nets)
    velocity, by = slope(psi), slope(p)
    laplacian = slope(by[:, 0])[:, 0] + slope(by[:, 1])[:, 1]
    outputs = torch.cat([velocity[:, 1:], -velocity[:, :1], p, phi], 1)
    return 4 * ((outputs - targets) ** 2).mean() + (laplacian**2).mean()
