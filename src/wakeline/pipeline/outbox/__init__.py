"""The outbox: stored messages that wait to go to a provider. Each ends as sent or as visibly failed."""
