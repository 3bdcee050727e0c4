"""Adam, SOAP and L-BFGS."""
