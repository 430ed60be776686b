variable "watched" {
  description = "The values to watch. They are stored in state, so pass hashes of anything secret."
  type        = map(string)
}
