"""The worker: a supervisor that runs each job in a child, and the client that talks to it."""
