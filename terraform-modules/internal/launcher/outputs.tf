output "interpreter" {
  description = "For the provisioner, whose command is then the name of a tfhelp command. No shell is involved."
  value       = local.plain.command == null ? tolist(local.own_copy) : tolist(local.plain.command)
}

output "environment" {
  description = "For the provisioner."
  value       = local.environment
}

output "triggers_sha256" {
  description = "The user's triggers, which may hold secrets, in a form fit for state."
  value       = nonsensitive(sensitive(sha256(jsonencode(var.triggers))))
}
