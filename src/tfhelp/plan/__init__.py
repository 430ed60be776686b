"""Why a plan replaces or deletes things, worked out from the plan's JSON alone."""
