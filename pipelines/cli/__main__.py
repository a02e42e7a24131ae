from pipelines.cli import launch

launch()
