"""Requests, and the server classes that take them."""
