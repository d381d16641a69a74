"""What `./dev gpu-kit` packs for a GPU machine. docs/cuda.md says how to use it."""
