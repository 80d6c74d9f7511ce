"""Triton kernels, and the layers that call them in place of several of torch's operators."""
