"""Understanding a model: what its predictions depend on, and the page that judges it."""
