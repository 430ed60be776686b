output "id" {
  description = "New at each change, a change back included."
  value       = null_resource.latest.id
}

output "ever_changed" {
  description = "False until the values first change. Known only at apply, so it is no use in count."
  value       = null_resource.latest.id != null_resource.first.triggers.id
}

output "planned_at" {
  description = "When the last change, or else the first apply, was planned."
  value       = null_resource.planned.triggers.at
}
