"""The OpenAI server, for its clients and for programs that build a server of their own."""
