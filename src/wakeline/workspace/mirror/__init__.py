"""What the providers show: channels, entries and reactions, and which binding has seen which entry."""
