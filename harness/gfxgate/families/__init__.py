"""What a kernel family is: its cases, its tensors and its implementations."""
