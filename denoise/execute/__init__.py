"""Running local work on any part of an image: stages on tiles, tasks on threads, and blocks."""
