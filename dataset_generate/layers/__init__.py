"""The prior: the layers of real networks, their file, and the kernels that are drawn from them."""
