"""What all else stands on: errors, files, arrays and settings; jit/ and work/."""
