"""The posterior distribution of the parameters, over which small samples' results are averaged."""
