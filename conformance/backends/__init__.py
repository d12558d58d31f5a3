"""Implementations under test. None shares arithmetic with the references or with another."""
