"""Code that several fixes share."""
