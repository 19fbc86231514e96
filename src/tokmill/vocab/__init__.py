"""A shim for the stage scripts of release 0.1: see train/, models/ and encode/."""
