"""Training and predicting on Dask clusters and joblib backends."""
