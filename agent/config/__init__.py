"""Settings, model choices, stored keys, and what the user has decided about each project."""
