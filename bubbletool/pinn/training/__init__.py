"""From fields and settings to a trained and tested model."""
