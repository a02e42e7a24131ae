"""What essays take word for word from their sources."""
