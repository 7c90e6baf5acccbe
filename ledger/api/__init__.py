"""The JSON API: the same service functions as the pages, for a program with a token."""
