"""Where jobs run. An executor knows of no build, so one can serve many."""
