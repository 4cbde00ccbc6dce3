"""Learning from outcomes: how the consistency of a set relates to success (Sakr et al., section 6)."""
