"""One module for each command: files in, a `Step` out."""
