"""The tools that a model can call, and the workspace that they act on. Independent of models, sessions and ACP."""
