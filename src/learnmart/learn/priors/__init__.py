"""What is known before the first label: models, class names and teachers. Each is a subclass of `Prior`."""
