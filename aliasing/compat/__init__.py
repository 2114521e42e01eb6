"""What changed shape in vLLM: one file a topic. ``registry`` lists them all."""
