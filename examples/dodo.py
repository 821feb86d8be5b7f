from rocdl_build.dodo import *
