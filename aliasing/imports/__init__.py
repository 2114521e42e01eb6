"""How legacy names are served: aliased modules, facades and module attributes. Knows no vLLM."""
