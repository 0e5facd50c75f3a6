"""Self-contained HTML reports: their frame, their plots, and rows as a person reads them."""
