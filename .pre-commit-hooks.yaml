# pre-commit runs a hook in an environment of its own, which has no vLLM. So these go by a release in the catalog.
- id: aliasing-check
  name: aliasing check
  description: Report uses of vLLM that will fail on the target release, even with aliasing
  entry: aliasing check
  args: [--vllm, latest]
  language: python
  additional_dependencies: ["rich>=13"]
  types_or: [python, jupyter]
  require_serial: true
- id: aliasing-fix
  name: aliasing fix
  description: Rewrite legacy vLLM imports, dotted names and renamed keywords
  entry: aliasing fix
  args: [--vllm, latest]
  language: python
  additional_dependencies: ["libcst>=1.4"]
  types: [python]
  require_serial: true
