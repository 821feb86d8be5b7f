"""The gpu ops that tell a thread where it is."""

import numpy as np
from ops.table import Row


def check_lane_id(launch):
    out = np.zeros(100, np.int64)
    launch(out, block=100)
    np.testing.assert_array_equal(out, np.arange(100) % launch.wave_size)


ROWS = [
    Row(
        "gpu.lane_id",
        "any block",
        "%out: memref<?xindex>",
        "%lane = gpu.lane_id\nmemref.store %lane, %out[%t] : memref<?xindex>",
        check_lane_id,
    ),
    Row("vector.print", "in a kernel", body="vector.print %t : index", on="", refusal="use gpu.printf"),
]
