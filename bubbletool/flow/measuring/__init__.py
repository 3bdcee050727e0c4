"""Probes, profiles, fluxes and forces of a flow. docs/methods-measure.md gives the methods."""
