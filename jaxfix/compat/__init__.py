"""Pure checks of a stack against machines and other packages. The planner, the verifier and doctor all use them."""
