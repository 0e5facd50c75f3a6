"""A package, so that its browser closes before other tests run: Playwright holds an event loop."""
