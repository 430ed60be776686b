"""The command line: the only package that knows click or prints."""
