"""Which of a market's models a session uses, and the search for others when the labels reject them."""
