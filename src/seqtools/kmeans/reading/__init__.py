"""The table reader. `matrix.read_matrix` is its front door."""
