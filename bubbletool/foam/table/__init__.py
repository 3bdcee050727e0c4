"""The bubbles table: its columns, tracks, events and statistics."""
