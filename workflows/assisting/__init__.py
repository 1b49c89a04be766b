"""Work that a language model proposes. What it writes faces the same checks as any other candidate."""
