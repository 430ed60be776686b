"""Azure, called by REST."""
