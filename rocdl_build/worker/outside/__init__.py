"""Sends text through a program of the user's, and reads back IR whose locations still lead to the source."""
