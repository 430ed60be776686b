# Tells a first apply from a later change, and dates the last change. No resource here has a
# provisioner, so a failed run taints none, and its retry gets the same answers.

resource "null_resource" "latest" {
  triggers = var.watched
}

resource "null_resource" "first" {
  triggers = { id = null_resource.latest.id }

  lifecycle {
    ignore_changes = [triggers]
  }
}

resource "null_resource" "planned" {
  triggers = { at = plantimestamp() }

  lifecycle {
    ignore_changes       = [triggers]
    replace_triggered_by = [null_resource.latest]
  }
}
