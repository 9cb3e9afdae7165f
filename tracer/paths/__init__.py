"""The stages of the wavefront path tracer, and the state that they hand to each other."""
