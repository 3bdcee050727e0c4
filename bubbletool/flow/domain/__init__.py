"""Where a flow is: its sides, walls, solids and axis, and where it was observed."""
