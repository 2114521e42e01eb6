"""``aliasing audit``: what runs in each process of the command, and what is made of their notes."""
