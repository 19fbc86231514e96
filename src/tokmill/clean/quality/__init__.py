"""The quality rules of Gopher, C4 and FineWeb: a file for each rule set.

Each has a kernel that only counts. judging.py holds those counts against the limits. The same rules
in plain Python, which judge the kernels, are in tests/plain_quality.py.
"""
