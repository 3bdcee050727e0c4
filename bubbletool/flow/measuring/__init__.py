"""Probes, profiles, fluxes and forces of a flow. docs/measure.md gives the methods."""
