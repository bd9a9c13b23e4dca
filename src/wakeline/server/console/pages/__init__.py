"""One module for each part of the console. Pages call the same operations as the REST API."""
