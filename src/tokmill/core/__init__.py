"""What every stage stands on: params, manifests, saved work, tasks and errors."""
