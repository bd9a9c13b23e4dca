"""`wakeline service`: keeps `up`, `serve` or `daemon` running under systemd or launchd."""
