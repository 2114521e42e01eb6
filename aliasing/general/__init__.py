"""The general rules at run time: what follows from the API history with no declaration. See docs/general-rules.md."""
