"""What all else stands on: errors, arrays, tasks, saved work, manifests, and what kernels share."""
