"""Coalition games: enumeration, and the indices of a table of coalition values."""
