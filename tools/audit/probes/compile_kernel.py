"""Compile an elementwise function for an absent GPU. The argument is its compute capability, such as 7.0."""

import json
import pathlib
import sys

import jax
from jax.experimental import topologies

CONFIG = """gpu_device_info { threads_per_block_limit: 1024 threads_per_warp: 32 shared_memory_per_block: 49152
  shared_memory_per_block_optin: 49152 shared_memory_per_core: 65536 threads_per_core_limit: 1024 core_count: 40
  fpus_per_core: 64 block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 300000000000 l2_cache_size: 4194304 clock_rate_ghz: 1.5 device_memory_size: 8589934592
  cuda_compute_capability { major: %s minor: %s } } platform_name: "CUDA"
"""

try:
    config = CONFIG % tuple(sys.argv[1].split("."))
    device = topologies.get_topology_desc("any", "cuda", target_config=config, topology="1x1x1").devices[0]
    shape = jax.ShapeDtypeStruct((128,), "float32", sharding=jax.sharding.SingleDeviceSharding(device))
    jax.jit(lambda x: jax.numpy.sin(x) * 2 + 1).lower(shape).compile()
    error = None
except Exception as caught:
    error = str(caught)[:300]
maps = pathlib.Path("/proc/self/maps").read_text()
print(json.dumps({"error": error, "nvjitlink_loaded": "libnvJitLink" in maps}))
