"""A user's model and table, and the base classes with which a family defines its audit."""
