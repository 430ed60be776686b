variable "region" {
  description = "Where the instance runs. It goes into the default VPC."
  type        = string
  default     = "eu-west-1"
}

variable "ami" {
  description = "An x86-64 image with cloud-init and the SSM agent, such as Ubuntu's or Amazon Linux 2023."
  type        = string
}

variable "release" {
  description = "Part of the user data. Change it, and apply again."
  type        = number
  default     = 1
}
