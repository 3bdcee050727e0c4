"""The terms of the loss, a file each, and the problem that they add up to."""
