"""What runs inside a worker: the batching loop, the sampler and the engines."""
