variables {
  instance_name = "web"
}

run "no_target" {
  command = plan
  variables {
    instance_name = null
  }
  expect_failures = [null_resource.rerun]
}

run "two_kinds_of_target" {
  command = plan
  variables {
    instance_tags = { Role = "web" }
  }
  expect_failures = [null_resource.rerun]
}

run "no_ids" {
  command = plan
  variables {
    instance_name = null
    instance_ids  = []
  }
  expect_failures = [var.instance_ids]
}

run "a_name_among_ids" {
  command = plan
  variables {
    instance_name = null
    instance_ids  = ["web"]
  }
  expect_failures = [var.instance_ids]
}

run "a_blank_name" {
  command = plan
  variables {
    instance_name = " "
  }
  expect_failures = [var.instance_name]
}

run "no_tags" {
  command = plan
  variables {
    instance_name = null
    instance_tags = {}
  }
  expect_failures = [var.instance_tags]
}

run "a_tag_that_would_split_in_two" {
  command = plan
  variables {
    instance_name = null
    instance_tags = { Role = "web\nEnv=prod" }
  }
  expect_failures = [var.instance_tags]
}

run "malformed_settings" {
  command = plan
  variables {
    region          = "eu-west-1a"
    role_arn        = "deploy"
    batch_size      = "120%"
    timeout         = "soon"
    poll_interval   = "0s"
    request_timeout = "-1"
    tfhelp_command  = []
  }
  expect_failures = [var.region, var.role_arn, var.batch_size, var.timeout, var.poll_interval, var.request_timeout, var.tfhelp_command]
}
