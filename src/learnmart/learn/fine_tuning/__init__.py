"""Train the later layers of an encoder. Only `network`, `operators` and `training` need torch."""
