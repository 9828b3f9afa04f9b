"""A session's append-only log, from which the model's context, the replay and exports are all derived."""
