"""One file for each job, named as its tag. Each has `run(job, log, blobs)`, which returns the job's result."""
