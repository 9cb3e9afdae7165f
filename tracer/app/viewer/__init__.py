"""The window. `session` renders, `application` runs the loop, and the rest draws and takes input."""
