"""What the services share: settings, stored formats, and an adapter for each outside system."""
