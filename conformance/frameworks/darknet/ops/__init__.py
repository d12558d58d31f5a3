"""darknet's layers, boxes and images."""
