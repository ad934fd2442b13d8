"""Pure statistics: arrays and a random generator in, numbers out."""
