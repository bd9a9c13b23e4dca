"""Queries that pages need in addition to the API's views. Each one uses an index and has a row limit."""
