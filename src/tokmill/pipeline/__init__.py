"""The library as a pipeline: the only layer that knows params.yaml and `data/`, and that prints.

There is one module for each stage. Its `__all__` is what the stage's script may import; projects
hold their own copies of those scripts, so these names never change.
"""
