"""What transformers 4 had and did, for the callers that ``aliasing.eras`` says were written for it."""
