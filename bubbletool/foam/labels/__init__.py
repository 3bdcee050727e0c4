"""Label images: reading them as bubbles, and the folder that `--labels` writes."""
