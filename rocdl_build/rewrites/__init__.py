"""The shipped rewrites, one a file. Each is `rewrite(op, options)`."""
