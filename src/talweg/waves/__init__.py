"""A Gaussian process as one wide layer of waves: the mathematics, on plain arrays."""
