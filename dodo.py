import os

# The checkout is no project itself, so here doit builds the examples.
if not os.path.exists("rocdl-build.toml"):
    os.chdir("examples")

from rocdl_build.dodo import *
