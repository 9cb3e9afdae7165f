"""The kernel-predicting network: inference as Taichi kernels, training in PyTorch, and their data."""
