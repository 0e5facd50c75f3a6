"""Questions as Label Studio's tasks, and its exports as replies. Nothing here talks to Label Studio."""
