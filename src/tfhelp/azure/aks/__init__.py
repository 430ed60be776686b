"""`tfhelp aks-upgrade`."""
