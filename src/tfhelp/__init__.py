"""Finish the changes that Terraform reports as applied but running machines never got."""
