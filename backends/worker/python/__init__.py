"""What jobs need in order to run the user's Python."""
