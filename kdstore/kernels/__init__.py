"""Compiled code. Kernels take flat arrays, allocate nothing, and stay in bounds whatever the arrays hold."""
