"""The mirror: Wakeline's copy of providers' channels, entries and reactions, and which binding saw each entry."""
