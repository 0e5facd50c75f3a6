"""`learnmart specnet`: train the market's SpecNet generator."""
