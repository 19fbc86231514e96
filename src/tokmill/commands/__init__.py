"""The command line: init, upgrade, check, prune, show and publish."""
