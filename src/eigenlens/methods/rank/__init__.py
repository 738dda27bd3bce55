"""How many components to keep, from the spectrum of a fit."""
