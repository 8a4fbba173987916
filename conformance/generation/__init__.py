"""The plans, strategies and shrink passes that families share."""
