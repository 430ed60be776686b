"""Rerun EC2 user data through Systems Manager Run Command."""
