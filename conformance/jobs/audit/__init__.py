"""What conversion to float16 does to each tensor of a weights file."""
