"""A scene's triangles, vertices and instances on the device, and how they follow a pose."""
