"""What a change is, and what it makes of a call. Pure Python: the run time and the checker both ask here."""
