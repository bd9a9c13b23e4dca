"""One module for each part of the console. They hold no rules: each calls the operations that REST calls."""
