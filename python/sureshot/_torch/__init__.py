"""PyTorch's modules and graphs. Only this package imports torch, and it is imported on first use."""
