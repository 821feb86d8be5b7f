"""Plans to doit tasks, and the workers that serve them."""
