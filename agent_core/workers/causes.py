"""What the cause of a worker's end says of its device."""

import re

# As CUDA and ROCm, cuBLAS, Vulkan and ggml say it.
_OUT_OF_MEMORY = re.compile(
    "out of memory|resource allocation failed|OutOf|(unable|failed) to allocate"
)
_DRIVER_ERROR = re.compile(
    r"(CUDA|ROCm|HIP) error|DeviceLost|command buffer|GPU has gone|it hung", re.IGNORECASE
)


def ran_out_of_memory(cause: str) -> bool:
    return bool(_OUT_OF_MEMORY.search(cause))


def is_driver_error(cause: str) -> bool:
    return bool(_DRIVER_ERROR.search(cause))
