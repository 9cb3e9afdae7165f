"""Bounding volume hierarchies: built by the surface area heuristic, fitted and traversed on the device."""
