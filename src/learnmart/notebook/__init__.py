"""learnmart in a notebook: results that show themselves, and a widget to label in."""
