"""The numbers in a kernel's source that change its speed and not its meaning, and the source with others in place."""
