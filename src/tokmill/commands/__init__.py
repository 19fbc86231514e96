"""The command line. cli.py lists its commands."""
