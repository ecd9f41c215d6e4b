"""From codes and labels to one smoothed number a level."""
