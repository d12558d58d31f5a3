"""A folder for each framework. The registry finds its `ops` and `mistakes` by those names."""
