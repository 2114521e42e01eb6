"""What aliasing knows of each library that it adapts: the declarations, and the fixes that carry them out."""
