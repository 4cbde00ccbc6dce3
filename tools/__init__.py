"""For development: fetches and runs the real servers and programs that the tests use."""
