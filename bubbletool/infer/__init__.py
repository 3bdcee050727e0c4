"""The flow round bubbles whose interface is observed, on the operators of `simulate.two_phase`."""
