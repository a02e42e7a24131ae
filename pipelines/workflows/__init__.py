"""One function for each command: files in, a `Step` out."""
