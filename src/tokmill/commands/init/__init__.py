"""tokmill init: look at a user's files, and write a project that reads them."""
