"""Moving from the Go gateway (edgeCore): converting its export, and checking the result against it."""
