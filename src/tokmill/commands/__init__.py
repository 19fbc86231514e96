"""What sees the whole project: validation, pins, init, check, prune and show."""
