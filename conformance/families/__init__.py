"""The built-in families, one package each. `conformance.registry` imports them on demand."""
