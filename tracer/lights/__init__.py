"""Where light comes from, and how it is sampled."""
