"""Which nodes are bad: their history of faults, the rules that close them, and how a test judges them."""
