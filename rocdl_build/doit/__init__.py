"""Rules as doit tasks. Only this package imports doit, or knows the form of its state."""
