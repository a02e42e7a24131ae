"""The study folder: writing to it whole or not at all, and reading results back."""

from pipelines.folders.checksums import checksum
from pipelines.folders.reading import ResultsFolder, read_folder
from pipelines.folders.writing import Content, write_files, write_study

__all__ = ["Content", "ResultsFolder", "checksum", "read_folder", "write_files", "write_study"]
