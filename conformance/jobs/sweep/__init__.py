"""Every float32 bit pattern through a float16 converter."""
