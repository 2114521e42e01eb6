"""The general rules at run time, put on the parts of vLLM that client code mentions. docs/general-rules.md has them."""
