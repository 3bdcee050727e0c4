"""`extract` from pictures: finding each frame's bubbles, keeping them, and what is written from them."""
