"""What a surface looks like at a point, and how it scatters light."""
