"""Global memory, LDS and scratch, as the memory instructions see them."""
