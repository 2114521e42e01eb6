"""``aliasing record``: what runs in the recorded program. Nothing here is imported unless that was asked for."""
