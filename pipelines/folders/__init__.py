"""The study folder: writing to it whole or not at all, and reading results back."""

from pipelines.folders.checksums import checksum
from pipelines.folders.contents import Content, FileSet, FolderContents
from pipelines.folders.reading import ResultsFolder, read_folder
from pipelines.folders.writing import write_files, write_study

__all__ = [
    "Content",
    "FileSet",
    "FolderContents",
    "ResultsFolder",
    "checksum",
    "read_folder",
    "write_files",
    "write_study",
]
