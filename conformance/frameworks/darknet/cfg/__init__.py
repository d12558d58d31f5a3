"""Reading a cfg as darknet does. It needs no NumPy."""
