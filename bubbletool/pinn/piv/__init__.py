"""What measured velocities show without training: their noise, their limits, their mean and its stresses."""
