"""Pictures and films: their frames, and when each was taken."""
