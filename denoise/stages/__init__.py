"""The kernels that the filtering denoisers share, one stage a file."""
