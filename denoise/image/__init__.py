"""Images in memory: regions, channels, colours and patches."""
