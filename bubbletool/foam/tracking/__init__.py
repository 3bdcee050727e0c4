"""Following bubbles through a film: prediction, linking, events, and the doubts that they raise."""
