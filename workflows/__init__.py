"""What a user asks for. Every way in calls these, and renders the same result."""
