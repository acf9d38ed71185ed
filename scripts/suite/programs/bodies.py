"""PyOpenCL: 65,536 bodies that attract each other, with a read of the first few after each step."""

import numpy as np
import pyopencl as cl

from programs import Setting, Work

SOURCE = """
kernel void move(global const float4 *from, global float4 *to) {
  float4 own = from[get_global_id(0)], pull = 0;
  for (uint other = 0; other < get_global_size(0); other++) {
    float4 way = from[other] - own;
    float closeness = rsqrt(dot(way, way) + 0.01f);
    pull += way * closeness * closeness * closeness;
  }
  to[get_global_id(0)] = own + 1e-9f * pull;
}
"""


def start(setting: Setting) -> Work:
    count = setting.size(65536, 256)
    context = cl.create_some_context(interactive=False)
    queue, move = cl.CommandQueue(context), cl.Program(context, SOURCE).build().move
    places = np.random.default_rng(0).random((count, 4), np.float32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=places) for _ in range(2)]

    def work(steps: int) -> list[float]:
        for _ in range(steps):
            move(queue, (count,), None, *buffers)
            buffers.reverse()
            cl.enqueue_copy(queue, places[:16], buffers[0])
        return list(places[:16].ravel().tolist())

    return work
