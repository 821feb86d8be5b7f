"""One run's state: what is selected, what is fresh, how each rule fared, and which files are ours."""
