"""Lays saved evidence out for people. Nothing is measured here."""
