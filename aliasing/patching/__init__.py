"""How calls are adapted: tracked patches, and the edits that they make. Knows no vLLM."""
