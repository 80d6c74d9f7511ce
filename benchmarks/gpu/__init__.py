"""`python -m benchmarks.gpu` proves melserve on a GPU, or rehearses that on a CPU."""
