"""`City.imagery`, and the steps between its files, `vision` and the graph."""
