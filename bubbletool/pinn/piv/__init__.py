"""What measured velocities show without training: their noise, their limits and their mean."""
