"""Takes in facts from providers: writes each to the mirror and, if it addresses an agent, queues a turn."""
