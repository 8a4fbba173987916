"""Generated formulas, specifications of library models, and their rounding bounds."""
