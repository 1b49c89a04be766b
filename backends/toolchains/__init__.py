"""The real compilers: where they are, and how to call them."""
