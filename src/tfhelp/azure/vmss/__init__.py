"""`tfhelp vmss-reimage`."""
