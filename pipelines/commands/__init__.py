"""The commands that fit a step of a study. Their options are also the settings of `study.toml`."""
