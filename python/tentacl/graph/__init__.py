"""Networks: building or tracing a graph, optimising it, and binding it to plans."""
