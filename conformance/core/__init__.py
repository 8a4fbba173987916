"""The types that families, the engine and the report share."""
