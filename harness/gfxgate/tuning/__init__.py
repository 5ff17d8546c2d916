"""Side-by-side timing on a card: of configurations for `gfxgate tune`, of peers for `gfxgate peers`."""
