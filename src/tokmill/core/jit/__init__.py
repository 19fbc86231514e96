"""Kernels: how they are written, compiled and kept."""
