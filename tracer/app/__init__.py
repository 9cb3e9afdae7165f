"""The command line and the viewer. Each command drives the one frame loop, `tracer.Renderer`."""
