"""Networks: weight layout, compiled kernels and the objective over rows."""
