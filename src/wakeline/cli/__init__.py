"""The `wakeline` command. Modules here import heavy things only inside a command, so that it starts quickly."""
