"""Makes the shipped catalog from every release. It needs a clone, the dev extra and a package index."""
