"""From a user's settings to a plan, and the fitted model that comes of it."""
