"""Dependency, the core and reducts."""
