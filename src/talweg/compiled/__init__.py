"""What compiled code stands on: the cache, SIMD vectors, matrix products and threads."""
