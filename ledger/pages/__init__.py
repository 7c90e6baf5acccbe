"""The pages. Each is a thin door to the service functions."""
