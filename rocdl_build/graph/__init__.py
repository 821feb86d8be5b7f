"""Immutable rules, each with one typed recipe. Nothing here holds a build's state, or runs anything unasked."""
