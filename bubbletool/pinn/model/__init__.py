"""What a run is made of: networks and their derivatives, scalings, and the fields that they give."""
