"""Weights that a trainer pushes into a running engine."""
