"""What the market's pages and the labelling page share: their look, and how they are served safely."""
